package cluster

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/layout"
	"github.com/dozekube/dozekube/pkg/internal/pki"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

const adminName = "admin"

// IssueAdmin makes or renews the user's own certificate. The caller holds the profile's lock.
func (c *Cluster) IssueAdmin() error {
	_, err := c.PKI.Issue(adminName, pki.Spec{Authority: pki.Cluster, User: "dozekube-admin", Groups: []string{"system:masters"}})
	return err
}

// Admin is the user's kubeconfig entry. It writes nothing.
func (c *Cluster) Admin() (kubeconfig.Entry, error) {
	ca, err := c.PKI.Stored(string(pki.Cluster))
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	admin, err := c.PKI.Stored(adminName)
	return kubeconfig.Entry{
		Name: c.Profile.Name, ID: c.Profile.ID, Server: "https://" + c.Driver.APIAddress(),
		CA: ca.Cert, Cert: admin.Cert, Key: admin.Key,
	}, err
}

// Kube is the administrator's client. Call KeepAwake first: on an SSH host the
// requests come out of the node's own sshd, and so do not count as activity.
func (c *Cluster) Kube() (*kube.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kube != nil {
		return c.kube, nil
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
	if c.Profile.Driver == profile.SSH {
		// The host may sit behind a jump host or a firewall that passes only SSH.
		config.Host = c.Server(c.ControlPlane())
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := c.ControlPlane().Conn(ctx)
			if err != nil {
				return nil, err
			}
			return conn.Dial(ctx, network, address)
		}
	}
	c.kube, err = kube.New(config)
	return c.kube, err
}

// Server is the URL at which programs on a node reach the API server.
func (c *Cluster) Server(n *Node) string {
	host := c.ControlPlane().IP
	if n.Role == profile.ControlPlane {
		host = "127.0.0.1"
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(layout.APIPort))
}

// Identity is a kubeconfig for a program on a node. It stays the same from one
// call to the next until its certificate is due for renewal.
func (c *Cluster) Identity(n *Node, user string, groups ...string) ([]byte, error) {
	ca, err := c.PKI.Authority(pki.Cluster)
	if err != nil {
		return nil, err
	}
	pair, err := c.PKI.Issue(pki.OfNode(n.Name, user), pki.Spec{Authority: pki.Cluster, User: user, Groups: groups})
	if err != nil {
		return nil, err
	}
	const name = "dozekube"
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{Server: c.Server(n), CertificateAuthorityData: ca.Cert}}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}}},
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		CurrentContext: name,
	})
}
