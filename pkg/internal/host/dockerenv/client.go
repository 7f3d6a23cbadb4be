package dockerenv

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
)

// Credentials are what a client needs to be let in.
type Credentials struct{ Authority, Client pki.Pair }

// Write puts the credentials in dir, as the Docker client expects them and for the user alone.
func (c Credentials) Write(dir string) error {
	for name, data := range map[string][]byte{"ca.pem": c.Authority.Cert, "cert.pem": c.Client.Cert, "key.pem": c.Client.Key} {
		if err := safefile.WritePrivate(filepath.Join(dir, name), data); err != nil {
			return fault.LocalFile.Wrap(err, "cannot write %s", filepath.Join(dir, name))
		}
	}
	return nil
}

// Ping asks the daemon at address for a sign of life, which starts it.
func (c Credentials) Ping(ctx context.Context, address string) error {
	pair, err := tls.X509KeyPair(c.Client.Cert, c.Client.Key)
	if err != nil {
		return err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(c.Authority.Cert)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/_ping", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
