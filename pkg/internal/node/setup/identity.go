package setup

import (
	"net"
	"strconv"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Server is the URL at which programs on a node of this role reach the API server.
func Server(p *profile.Profile, role profile.Role) string {
	host := p.Nodes[0].IP
	if role == profile.ControlPlane {
		host = "127.0.0.1"
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(p.Network().APIPort))
}

// Identity is a kubeconfig for a program on the node. It stays the same from one
// call to the next until its certificate is due for renewal.
func (n Node) Identity(user string, groups ...string) ([]byte, error) {
	ca, err := n.PKI.Authority(pki.Cluster)
	if err != nil {
		return nil, err
	}
	pair, err := n.PKI.Issue(pki.OfNode(n.Name, user), pki.Spec{Authority: pki.Cluster, User: user, Groups: groups})
	if err != nil {
		return nil, err
	}
	const name = "dozekube"
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{Server: Server(n.Profile, n.Role), CertificateAuthorityData: ca.Cert}}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}}},
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		CurrentContext: name,
	})
}
