package bundle

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// ExtraCAs returns, as PEM, the certificates in the .pem, .crt and .cer files of
// the home's certs folder. Keys in those files are left out, since nodes get a copy.
func ExtraCAs(dirs home.Dirs) ([]byte, error) {
	entries, err := os.ReadDir(dirs.Certs())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", dirs.Certs())
	}
	var all []byte
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".pem", ".crt", ".cer"}, extension) {
			continue
		}
		path := filepath.Join(dirs.Certs(), entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fault.LocalFile.Wrap(err, "cannot read %s", path)
		}
		certificates, err := parseCertificates(data)
		if err != nil || len(certificates) == 0 {
			return nil, fault.BadFile.New("%s is not a certificate", path)
		}
		for _, certificate := range certificates {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
		}
	}
	return all, nil
}

// parseCertificates reads PEM, or the DER that Windows exports.
func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff")))
	if block == nil {
		return x509.ParseCertificates(data)
	}
	var der []byte
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	return x509.ParseCertificates(der)
}

// ProxyEnv returns the NAME=value pairs that give a node this machine's proxy,
// or nil if it has none. The cluster's own addresses and those in direct bypass
// it. A proxy on loopback is reached at hostAddress, unless that is empty.
// The values may hold a password.
func ProxyEnv(hostAddress string, direct ...string) []string {
	var env []string
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		if proxy := proxyVariable(name); proxy != "" {
			env = append(env, name+"="+fromNode(proxy, hostAddress))
		}
	}
	if env == nil {
		return nil
	}
	bypass := slices.Concat(
		strings.FieldsFunc(proxyVariable("NO_PROXY"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }),
		[]string{"localhost", "127.0.0.1", layout.PodCIDR, layout.ServiceCIDR, ".svc", "." + layout.DNSDomain, layout.HostAlias},
		direct)
	return append(env, "NO_PROXY="+strings.Join(slices.DeleteFunc(bypass, func(s string) bool { return s == "" }), ","))
}

func proxyVariable(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))))
}

func fromNode(proxy, hostAddress string) string {
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	u, err := url.Parse(proxy)
	if err != nil || hostAddress == "" || (u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
		return proxy
	}
	if port := u.Port(); port != "" {
		hostAddress = net.JoinHostPort(hostAddress, port)
	}
	u.Host = hostAddress
	return u.String()
}
