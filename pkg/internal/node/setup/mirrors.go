package setup

import (
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// containerd takes neither mirrors nor TLS settings in its own file beside a folder of registries. So they become files in that folder.

// isInHostsFile is for a path below containerd's table for registries.
func isInHostsFile(path []string) bool {
	return path[0] == "mirrors" || path[0] == "configs" && path[2] == "tls"
}

// hostTLS holds the keys of a host's tls table.
type hostTLS map[string]string

// String is the same settings as lines of a hosts.toml.
func (h hostTLS) String() (text string) {
	if h["insecure_skip_verify"] == "true" {
		text += "  skip_verify = true\n"
	}
	if h["ca_file"] != "" {
		text += fmt.Sprintf("  ca = %q\n", h["ca_file"])
	}
	if h["cert_file"] != "" {
		text += fmt.Sprintf("  client = [[%q, %q]]\n", h["cert_file"], h["key_file"])
	}
	return text
}

// mirrorHosts returns the text of hosts.toml for each registry that has mirrors or TLS settings.
func (t tuning) mirrorHosts() map[string]string {
	mirrors, secure := map[string][]string{}, map[string]hostTLS{}
	for _, e := range t.fields(spec.Containerd) {
		switch path, ok := e.InRegistry(); {
		case !ok || !isInHostsFile(path):
		case path[0] == "mirrors":
			mirrors[path[1]] = e.Items()
		default:
			if secure[path[1]] == nil {
				secure[path[1]] = hostTLS{}
			}
			secure[path[1]][path[3]] = strings.Join(e.Items(), "")
		}
	}
	for host := range secure {
		if _, has := mirrors[host]; !has {
			mirrors[host] = mirrors["*"]
		}
	}
	hosts := map[string]string{}
	for registry, endpoints := range mirrors {
		text := secure[registry].String()
		for _, endpoint := range endpoints {
			u := mirrorURL(endpoint)
			if header := fmt.Sprintf("[host.%q]\n", u); !strings.Contains(text, header) {
				text += header + fmt.Sprintf("  capabilities = [\"pull\", \"resolve\"]\n  override_path = %t\n%s", u.Path != "", secure[u.Host])
			}
		}
		if registry == "*" {
			registry = "_default"
		}
		hosts[registry] = text
	}
	return hosts
}

// mirrorURL gives an endpoint without a scheme the one that containerd would.
func mirrorURL(endpoint string) *url.URL {
	address, hasScheme := strings.TrimRight(strings.TrimSpace(endpoint), "/"), strings.Contains(endpoint, "://")
	if !hasScheme {
		address = "https://" + address
	}
	u, _ := url.Parse(address) // spec.ParseExtra has checked it.
	if !hasScheme && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		u.Scheme = "http"
	}
	return u
}
