package traffic

import (
	"slices"
	"testing"
)

func TestTheFirstRecordIsMeasured(t *testing.T) {
	for payload, want := range map[string]int{tlsData + "\x01\x02 and so on": 5 + 258, "GET / HTTP/1.1": 0, tlsData: 0, "": 0} {
		ip, tcp := make([]byte, 20), make([]byte, 32)
		ip[0], ip[3], ip[9], tcp[12] = 0x45, byte(52+len(payload)), protoTCP, 8<<4
		if p, ok := parse(slices.Concat(ip, tcp, []byte(payload))); !ok || p.FirstRecord != want || p.Payload != len(payload) {
			t.Errorf("%q: %+v", payload, p)
		}
	}
}

func TestAScrapeIsKnownByItsHeader(t *testing.T) {
	const request, header = "GET /metrics HTTP/1.1\r\nHost: a\r\n", "X-Prometheus-Scrape-Timeout-Seconds: 10\r\n"
	for payload, want := range map[string]bool{request + header: true, request: false, request + "X-Forwarded-For: b\r\n" + header: false} {
		if p, ok := parse(append(build("10.244.0.5:1", "10.244.0.6:2", flagACK, 0), payload...)); !ok || p.Scrape != want {
			t.Errorf("%q: %+v", payload, p)
		}
	}
}
