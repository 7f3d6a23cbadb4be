//go:build !windows

package trust

import "os"

// systemAuthorities are for a fetch that reaches public servers too. The files are those of Debian, Fedora, SUSE and macOS.
func systemAuthorities() []byte {
	for _, name := range []string{os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if all, err := os.ReadFile(name); err == nil {
			return all
		}
	}
	return nil
}
