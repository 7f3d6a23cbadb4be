package addon

import (
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
)

// Type is the type of a setting.
type Type string

// The types.
const (
	TypeString   Type = "string"
	TypeSecret   Type = "secret"
	TypeBool     Type = "bool"
	TypeInt      Type = "int"
	TypeDuration Type = "duration"
	// TypeSize is a number of bytes, spelt as a Kubernetes quantity.
	TypeSize Type = "size"
	TypeEnum Type = "enum"
	TypeIP   Type = "ip"
	TypeCIDR Type = "cidr"
	TypeURL  Type = "url"
	// TypeAddress is an IP address with an optional port.
	TypeAddress Type = "address"
	// TypeHost is a host name or an IP address, with an optional port.
	TypeHost Type = "host"
	// TypeHostEntry is NAME=IP.
	TypeHostEntry Type = "host-entry"
	// TypePortRoute is PORT=NAMESPACE/SERVICE:PORT.
	TypePortRoute Type = "port-route"
	// TypeCertificate is a certificate chain and its private key, in PEM.
	TypeCertificate Type = "certificate"
	TypeList        Type = "list"
)

var scalarTypes = []Type{
	TypeString, TypeSecret, TypeBool, TypeInt, TypeDuration, TypeSize, TypeEnum,
	TypeIP, TypeCIDR, TypeURL, TypeAddress, TypeHost, TypeHostEntry, TypePortRoute, TypeCertificate,
}

const pemHeader = "-----BEGIN "

// parse returns the canonical spelling of text. Strings and secrets are kept byte for byte.
func (t Type) parse(text string, choices []string) (string, error) {
	trimmed := strings.TrimSpace(text)
	var canonical string
	var ok bool
	switch t {
	case TypeBool:
		b, err := value.ParseBool(trimmed)
		return strconv.FormatBool(b), err
	case TypeDuration:
		if trimmed == "0" {
			trimmed = "0s" // Zero is the same in every unit.
		}
		d, err := value.ParseDuration(trimmed)
		return d.String(), err
	case TypeEnum:
		return parseEnum(trimmed, choices)
	case TypeCertificate:
		if _, err := tls.X509KeyPair([]byte(text), []byte(text)); err != nil {
			// The library's error may quote from the text, so it is left out.
			return "", fault.BadValue.New("it is not a PEM certificate with its private key")
		}
		return text, nil
	case TypeInt:
		n, err := strconv.ParseInt(trimmed, 10, 64)
		canonical, ok = strconv.FormatInt(n, 10), err == nil
	case TypeSize:
		canonical, ok = parseSize(trimmed)
	case TypeIP:
		ip, err := netip.ParseAddr(trimmed)
		canonical, ok = ip.String(), err == nil && ip.Zone() == ""
	case TypeCIDR:
		prefix, err := netip.ParsePrefix(trimmed)
		canonical, ok = prefix.String(), err == nil
	case TypeURL:
		u, err := url.Parse(trimmed)
		canonical = trimmed
		ok = err == nil && u.Scheme != "" && u.Hostname() != "" && !strings.ContainsAny(trimmed, " \t\n")
	case TypeAddress:
		canonical, ok = parseAddress(trimmed)
	case TypeHost:
		canonical, ok = parseHost(trimmed)
	case TypeHostEntry:
		canonical, ok = parseHostEntry(trimmed)
	case TypePortRoute:
		canonical, ok = parsePortRoute(trimmed)
	default:
		return text, nil
	}
	if !ok {
		return "", fault.BadValue.New("%q is not of the type %s (for example %s)", text, t, t.example())
	}
	return canonical, nil
}

func (t Type) example() string {
	switch t {
	case TypeBool:
		return "true"
	case TypeInt:
		return "42"
	case TypeDuration:
		return "1m"
	case TypeSize:
		return "10Gi"
	case TypeIP:
		return "192.0.2.1"
	case TypeCIDR:
		return "192.0.2.0/24"
	case TypeURL:
		return "https://example.com"
	case TypeAddress:
		return "192.0.2.1:53"
	case TypeHost:
		return "example.com:5000"
	case TypeHostEntry:
		return "db.example.com=192.0.2.1"
	case TypePortRoute:
		return "6379=default/redis:6379"
	}
	return "example"
}

// isOneWord reports whether no value of the type holds a space.
func (t Type) isOneWord() bool {
	return t == TypeInt || t == TypeIP || t == TypeCIDR || t == TypeAddress || t == TypeHost || t == TypePortRoute
}

func (t Type) ordered() bool { return t == TypeInt || t == TypeDuration || t == TypeSize }

// magnitude places a valid value of an ordered type on the number line.
func (t Type) magnitude(text string) (int64, bool) {
	var n int64
	var err error
	switch t {
	case TypeInt:
		n, err = strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	case TypeDuration:
		d, failure := value.ParseDuration(text)
		n, err = int64(d), failure
	case TypeSize:
		return sizeInBytes(text)
	default:
		return 0, false
	}
	return n, err == nil
}

// typed turns a canonical spelling into what templates see.
func (t Type) typed(canonical string) any {
	switch t {
	case TypeBool:
		return canonical == "true"
	case TypeInt:
		n, _ := t.magnitude(canonical)
		return n
	}
	return canonical
}

func parseEnum(text string, choices []string) (string, error) {
	if slices.Contains(choices, text) {
		return text, nil
	}
	for _, choice := range choices {
		if strings.EqualFold(choice, text) {
			return choice, nil
		}
	}
	return "", notOneOf(text, choices)
}

var isSize = lazyPattern(`^(?i)[0-9]{1,9}(\.[0-9]{1,9})? ?[kmgt]i?b?$`)

// sizeInBytes is the size of --memory, but for a setting the unit may not be left out.
func sizeInBytes(text string) (int64, bool) {
	n, err := value.ParseSize(text)
	return n, err == nil && isSize(strings.TrimSpace(text)) && n > 0 && n < math.MaxInt64/2
}

func parseSize(text string) (string, bool) {
	n, ok := sizeInBytes(text)
	n = (n + 1023) >> 10
	unit := 0
	for ; unit < 3 && n%1024 == 0; unit++ {
		n >>= 10
	}
	canonical := fmt.Sprintf("%d%ci", n, "KMGT"[unit])
	return canonical, ok && isSize(canonical)
}

func parseAddress(text string) (string, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.String(), ip.Zone() == ""
	}
	address, err := netip.ParseAddrPort(text)
	return address.String(), err == nil && address.Port() != 0 && address.Addr().Zone() == ""
}

// parseHost also takes a host as it is copied from a browser's address bar.
func parseHost(text string) (string, bool) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(text, "https://"), "http://"), "/")
	if address, ok := parseAddress(text); ok {
		return address, true
	}
	name, port, hasPort := strings.Cut(strings.ToLower(text), ":")
	if !hasPort {
		return name, isHostName(name)
	}
	n, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(name, strconv.FormatUint(n, 10)), err == nil && n != 0 && isHostName(name)
}

// isHostName refuses a last label of digits, which is a mistyped IP address.
func isHostName(name string) bool {
	labels := strings.Split(name, ".")
	bad := func(label string) bool { return len(label) > 63 || !isDNSLabel(strings.ReplaceAll(label, "_", "a")) }
	return len(name) <= 253 && !slices.ContainsFunc(labels, bad) && strings.Trim(labels[len(labels)-1], "0123456789") != ""
}

// parseHostEntry also takes the order and the separator of /etc/hosts.
func parseHostEntry(text string) (string, bool) {
	fields := strings.Fields(strings.Replace(text, "=", " ", 1))
	if len(fields) != 2 {
		return "", false
	}
	if _, err := netip.ParseAddr(fields[0]); err == nil {
		slices.Reverse(fields)
	}
	name := strings.TrimSuffix(strings.ToLower(fields[0]), ".")
	ip, err := netip.ParseAddr(fields[1])
	return name + "=" + ip.String(), err == nil && ip.Zone() == "" && isHostName(name)
}

func parsePortRoute(text string) (string, bool) {
	outer, target, _ := strings.Cut(strings.ToLower(text), "=")
	namespace, service, _ := strings.Cut(strings.TrimSpace(target), "/")
	service, inner, _ := strings.Cut(service, ":")
	from, fromErr := strconv.ParseUint(strings.TrimSpace(outer), 10, 16)
	to, toErr := strconv.ParseUint(inner, 10, 16)
	ok := fromErr == nil && toErr == nil && from > 0 && to > 0 && isDNSLabel(namespace) && isDNSLabel(service)
	return fmt.Sprintf("%d=%s/%s:%d", from, namespace, service, to), ok
}

// readCertificateFiles joins the PEM files in a comma-separated list of paths.
func readCertificateFiles(paths string) (string, error) {
	var pem strings.Builder
	for _, path := range splitList(paths) {
		text, err := textfile.Read(path)
		if err != nil {
			// The text may be a mangled key rather than a path, so it is not repeated.
			return "", fault.BadValue.New("it is neither PEM text nor the paths of readable files").
				Next("Give the certificate's file and the key's, as in: tls.crt,tls.key")
		}
		pem.WriteString(strings.TrimSpace(string(text)) + "\n")
	}
	return pem.String(), nil
}
