package session

import (
	"context"
	"net"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"

	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// AdminName is the name under which the user's own certificate is stored.
const AdminName = "admin"

// IssueAdmin makes or renews the user's own certificate. The caller holds the profile's lock.
func (c *Session) IssueAdmin() error {
	_, err := c.PKI.Issue(AdminName, pki.Spec{Authority: pki.Cluster, User: "dozekube-admin", Groups: []string{"system:masters"}})
	return err
}

// Admin is the user's kubeconfig entry. It writes nothing.
func (c *Session) Admin() (kubeconfig.Entry, error) {
	ca, err := c.PKI.Stored(string(pki.Cluster))
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	admin, err := c.PKI.Stored(AdminName)
	return kubeconfig.Entry{
		Name: c.Profile.Name, ID: c.Profile.ID, Server: "https://" + c.Driver.APIAddress(),
		CA: ca.Cert, Cert: admin.Cert, Key: admin.Key,
	}, err
}

// Kube is the administrator's client. Call KeepAwake first: on an SSH host the
// requests come out of the node's own sshd, and so do not count as activity.
func (c *Session) Kube() (*kube.Client, error) {
	c.api.mu.Lock()
	defer c.api.mu.Unlock()
	if c.api.client != nil {
		return c.api.client, nil
	}
	admin, err := c.Admin()
	if err != nil {
		return nil, err
	}
	config := &rest.Config{
		Host:            admin.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Cert, KeyData: admin.Key},
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
	}
	if !c.Profile.Driver.Can().RouteToAPI {
		// The host may sit behind a jump host or a firewall that passes only SSH.
		config.Host = setup.Server(c.Profile, profile.ControlPlane)
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := c.ControlPlane().Conn(ctx)
			if err != nil {
				return nil, err
			}
			return conn.Dial(ctx, network, address)
		}
	}
	c.api.client, err = kube.New(config)
	return c.api.client, err
}

// Identity is a kubeconfig for a program on a node.
func (c *Session) Identity(n *Node, user string, groups ...string) ([]byte, error) {
	return setup.Node{Node: *n.Node, Profile: c.Profile, PKI: c.PKI}.Identity(user, groups...)
}
