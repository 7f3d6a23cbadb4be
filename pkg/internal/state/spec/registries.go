package spec

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// ParseInsecureRegistry reads HOST[:PORT] or a range of addresses. As in Docker, a scheme is passed over.
func ParseInsecureRegistry(text string) (string, error) {
	text = strings.TrimSpace(text)
	if within, err := netip.ParsePrefix(text); err == nil {
		return within.String(), nil
	}
	u, ok := registryURL(text)
	if !ok || u.Path != "" {
		return "", notRegistry(text).Next("Write HOST, HOST:PORT or a range such as 10.0.0.0/24.")
	}
	return u.Host, nil
}

// ParseRegistryMirror reads the URL of a mirror of Docker Hub.
func ParseRegistryMirror(text string) (string, error) {
	u, ok := registryURL(text)
	if !ok {
		return "", notRegistry(text).Next("Write a URL with no user or password, such as https://mirror.example.com.")
	}
	return u.String(), nil
}

// ParseImageRepository reads HOST[/PATH], which holds copies of the images of registry.k8s.io.
// It is empty for that registry itself.
func ParseImageRepository(text string) (string, error) {
	if word := strings.ToLower(strings.TrimSpace(text)); word == "" || word == "auto" || word == "registry.k8s.io" {
		return "", nil
	}
	u, ok := registryURL(text)
	if !ok || u.Path != strings.ToLower(u.Path) || !strings.ContainsAny(u.Host, ".:") && u.Host != "localhost" {
		return "", notRegistry(text).Next("Write HOST/PATH, such as registry.example.com/kubernetes.")
	}
	return u.Host + u.Path, nil
}

// notRegistry leaves out what may be a password.
func notRegistry(text string) *fault.Error {
	return fault.BadValue.New("%q is not valid", text[strings.LastIndex(text, "@")+1:])
}

func registryURL(text string) (*url.URL, bool) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil {
		return nil, false
	}
	u.Host = strings.ToLower(u.Host)
	_, notAddress := netip.ParseAddr(u.Hostname())
	return u, (u.Scheme == "http" || u.Scheme == "https") && (notAddress == nil || isDomain(u.Hostname())) &&
		u.User == nil && u.RawQuery+u.Fragment == "" && u.Path == u.EscapedPath() && !strings.HasSuffix(u.Host, ":")
}
