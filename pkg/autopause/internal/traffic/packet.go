package traffic

import (
	"bytes"
	"encoding/binary"
	"math"
	"net/netip"
)

// Packet is a TCP segment or a UDP datagram.
type Packet struct {
	Src, Dst netip.AddrPort
	UDP      bool
	// Opens is the first segment of a connection, and Closes a FIN or a reset.
	Opens, Closes bool
	// Payload is the number of bytes of data in a segment.
	Payload int
	// FirstRecord is the size of the TLS record that the data begins with, or 0.
	FirstRecord int
	// Scrape is a request of Prometheus or its like, that no proxy has passed on.
	Scrape bool
}

// tlsData begins a TLS record of application data. The length of the rest follows in two bytes.
const tlsData = "\x17\x03\x03"

// metricsRequest is as much of a request's first line as two comparisons in a filter cover.
const metricsRequest = "GET /met"

// parse reads the headers of an IP packet, whose payload may be cut off.
func parse(data []byte) (p Packet, ok bool) {
	var src, dst netip.Addr
	var proto byte
	var header, total int
	switch {
	case len(data) >= 20 && data[0]>>4 == 4:
		header, total, proto = int(data[0]&0x0f)*4, int(binary.BigEndian.Uint16(data[2:])), data[9]
		src, dst = netip.AddrFrom4([4]byte(data[12:])), netip.AddrFrom4([4]byte(data[16:]))
	case len(data) >= 40 && data[0]>>4 == 6:
		header, total, proto = 40, 40+int(binary.BigEndian.Uint16(data[4:])), data[6]
		src, dst = netip.AddrFrom16([16]byte(data[8:])), netip.AddrFrom16([16]byte(data[24:]))
		if proto == protoFragment && len(data) > header { // The filter passes only the first.
			header, proto = header+8, data[header]
		}
	default:
		return p, false
	}
	if total <= header {
		total = math.MaxUint16 // Segmentation offload leaves the length of a huge packet out.
	}
	if len(data) < header+8 {
		return p, false
	}
	data = data[header:]
	p.Src, p.Dst = netip.AddrPortFrom(src, binary.BigEndian.Uint16(data)), netip.AddrPortFrom(dst, binary.BigEndian.Uint16(data[2:]))
	if p.UDP = proto == protoUDP; p.UDP {
		return p, true
	}
	if proto != protoTCP || len(data) < 14 {
		return p, false
	}
	p.Opens, p.Closes = data[13]&(flagSYN|flagACK) == flagSYN, data[13]&(flagFIN|flagRST) != 0
	offset := int(data[12]>>4) * 4
	p.Payload = max(total-header-offset, 0)
	record := data[min(offset, len(data)):]
	p.Scrape = bytes.HasPrefix(record, []byte(metricsRequest)) &&
		bytes.Contains(record, []byte("\nX-Prometheus-Scrape-Timeout-Seconds:")) && !bytes.Contains(record, []byte("\nX-Forwarded-For:"))
	if min(p.Payload, len(record)) >= 5 && string(record[:3]) == tlsData {
		p.FirstRecord = 5 + int(binary.BigEndian.Uint16(record[3:]))
	}
	return p, true
}
