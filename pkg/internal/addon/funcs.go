package addon

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"text/template"
	"time"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/systemd"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// funcs is everything that a template can call. None reads a file, the
// environment or the clock, so rendering depends on the profile alone.
func funcs() template.FuncMap {
	return template.FuncMap{
		"quote":    onText(quoteYAML),
		"arg":      onText(systemd.QuoteArgument),
		"env":      onText(systemd.Quote),
		"shell":    onText(shellescape.Quote),
		"noExpand": onText(func(s string) string { return strings.ReplaceAll(s, "$", "$$") }),
		"b64":      onText(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
		"sha256":   onText(func(s string) string { sum := sha256.Sum256([]byte(s)); return hex.EncodeToString(sum[:]) }),
		"lower":    onText(strings.ToLower),
		"upper":    onText(strings.ToUpper),
		"json":     toJSON,
		"join":     join,
		"address":  address,
		"seconds":  seconds,
		"split":    func(sep, s string) []string { return strings.Split(s, sep) },
		"replace":  func(old, with, s string) string { return strings.ReplaceAll(s, old, with) },
		"contains": func(part, s string) bool { return strings.Contains(s, part) },
		"fail":     func(message string) (string, error) { return "", refusal(message) },
	}
}

// refusal is a template's own verdict on the settings.
type refusal string

func (r refusal) Error() string { return string(r) }

// onText adapts f to any single value. A list or a missing value is a mistake
// in the template, which must not end up in its output as "[a b]" or "<nil>".
func onText(f func(string) string) func(any) (string, error) {
	return func(v any) (string, error) {
		switch reflect.ValueOf(v).Kind() {
		case reflect.Invalid, reflect.Slice, reflect.Map, reflect.Struct:
			return "", errors.New(i18n.T("this function takes one value; for a list, use range, join or json"))
		}
		return f(fmt.Sprint(v)), nil
	}
}

// quoteYAML writes a double-quoted string on one line. It uses only the escapes
// that YAML, JSON and TOML share, so it is a valid string in all three.
func quoteYAML(s string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\t':
			b.WriteString(`\t`)
		case r <= 0xffff && !unicode.IsPrint(r):
			// YAML forbids some of these, and folds others as line breaks.
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// toJSON quotes strings with quoteYAML, so that the result is also valid YAML.
func toJSON(v any) (string, error) {
	switch v := v.(type) {
	case string:
		return quoteYAML(v), nil
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			var err error
			if items[i], err = toJSON(item); err != nil {
				return "", err
			}
		}
		return "[" + strings.Join(items, ",") + "]", nil
	}
	data, err := json.Marshal(v)
	return string(data), err
}

func join(sep string, list any) (string, error) {
	v := reflect.ValueOf(list)
	if v.Kind() != reflect.Slice {
		return "", errors.New(i18n.T("this function takes a list"))
	}
	items := make([]string, v.Len())
	for i := range items {
		items[i] = fmt.Sprint(v.Index(i))
	}
	return strings.Join(items, sep), nil
}

// address is the nth of a range.
func address(n uint8, cidr string) (string, error) {
	within, err := netip.ParsePrefix(cidr)
	return layout.Nth(within, n).String(), err
}

func seconds(duration string) (int64, error) {
	d, err := time.ParseDuration(duration)
	return int64(d / time.Second), err
}

// dnsBridge is where pods without IPv4 reach a container node's name servers, or empty.
func dnsBridge(p *profile.Profile) string {
	if p.Network().Family() != layout.IPv6 || !p.Driver.Can().OwnMachines || p.Nodes[0].IP == "" {
		return ""
	}
	return net.JoinHostPort(p.Nodes[0].IP, strconv.Itoa(layout.BridgedDNSPort))
}

// clusterFacts is .Cluster in a template: the network, and the folders of a node.
func clusterFacts(p *profile.Profile) map[string]any {
	network := p.Network()
	return map[string]any{
		"APIPort":       network.APIPort,
		"PodCIDR":       network.PodCIDR[0].String(),
		"ServiceCIDR":   network.ServiceCIDR[0].String(),
		"IPFamily":      string(network.Family()),
		"PodCIDRs":      network.PodCIDR.Strings(),
		"ServiceCIDRs":  network.ServiceCIDR.Strings(),
		"FreeCIDRs":     p.FreeRanges().Strings(),
		"DNSBridge":     dnsBridge(p),
		"DNSService":    network.DNSService().String(),
		"DNSDomain":     network.DNSDomain,
		"HostAlias":     layout.HostAlias,
		"BinDir":        layout.BinDir,
		"VolumesDir":    layout.VolumesDir,
		"RegistriesDir": layout.RegistriesDir,
		"KubeletDir":    layout.KubeletDir,
	}
}
