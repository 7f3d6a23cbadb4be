package session

import (
	"context"
	"net"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"

	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Observer is a client whose calls come out of the first node's own sshd, so
// they neither wake the cluster nor keep it awake. While it sleeps, they wait.
func (c *Session) Observer() (*kube.Client, error) {
	config, err := c.adminConfig()
	if err != nil {
		return nil, err
	}
	c.throughSSH(config)
	// HTTP/2 would drop a watch whose pings go unanswered.
	config.NextProtos = []string{"http/1.1"}
	return kube.New(config)
}

func (c *Session) adminConfig() (*rest.Config, error) {
	admin, err := c.Admin()
	return &rest.Config{
		Host:            admin.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Cert, KeyData: admin.Key},
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
	}, err
}

func (c *Session) throughSSH(config *rest.Config) {
	config.Host = setup.Server(c.Profile, profile.ControlPlane)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := c.ControlPlane().Conn(ctx)
		if err != nil {
			return nil, err
		}
		return conn.Dial(ctx, network, address)
	}
}
