package lifecycle

import (
	"net"
	"path"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/fileset"
	"github.com/dozekube/dozekube/pkg/internal/layout"
	"github.com/dozekube/dozekube/pkg/internal/pki"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/sleep/sleepstate"
)

// credentials collects a node's keys, certificates and kubeconfigs. A worker
// gets only its own, so it can act neither as another node nor as the control plane.
type credentials struct {
	cluster *cluster.Cluster
	node    *cluster.Node
	files   []fileset.File
	err     error
}

func credentialFiles(c *cluster.Cluster, n *cluster.Node) ([]fileset.File, error) {
	cr := &credentials{cluster: c, node: n}
	controlPlane := n.Role == profile.ControlPlane

	cr.authority(pki.Cluster, controlPlane)
	cr.certificate("kubelet", kubelet, pki.Spec{Authority: pki.Cluster, User: "kubelet-server", Hosts: []string{n.Name, n.IP}})
	cr.kubeconfig("kubelet", "system:node:"+n.Name, "system:nodes")
	cr.kubeconfig("kube-proxy", "system:kube-proxy")
	if !controlPlane {
		return cr.files, cr.err
	}

	cr.authority(pki.Etcd, false)
	cr.authority(pki.FrontProxy, false)
	cr.authority(pki.Tokens, true)
	cr.certificate("etcd", etcd, pki.Spec{Authority: pki.Etcd, User: "etcd", Hosts: []string{"127.0.0.1"}})
	cr.certificate("apiserver", apiServer, pki.Spec{Authority: pki.Cluster, User: "kube-apiserver", Hosts: apiHosts(c)})
	cr.certificate("apiserver-etcd-client", apiServer, pki.Spec{Authority: pki.Etcd, User: "kube-apiserver"})
	cr.certificate("apiserver-kubelet-client", apiServer, pki.Spec{Authority: pki.Cluster, User: "kube-apiserver-kubelet-client"})
	cr.certificate("front-proxy-client", apiServer, pki.Spec{Authority: pki.FrontProxy, User: "front-proxy-client"})
	cr.kubeconfig("kube-controller-manager", "system:kube-controller-manager")
	cr.kubeconfig("kube-scheduler", "system:kube-scheduler")
	sleep, err := c.Identity(n, sleepstate.User)
	cr.add(fileset.File{Path: sleepstate.Kubeconfig, Mode: 0o600, Data: sleep, Secret: true}, err)
	return cr.files, cr.err
}

func apiHosts(c *cluster.Cluster) []string {
	outside, _, _ := net.SplitHostPort(c.Driver.APIAddress())
	// kubectl may go through a tunnel for a while, which is no reason for a new certificate.
	if d, ok := c.Driver.(interface{ APIHost() string }); ok {
		outside = d.APIHost()
	}
	return []string{
		outside, c.ControlPlane().IP, c.ControlPlane().Name, "localhost", "127.0.0.1", "::1", layout.APIService,
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + layout.DNSDomain,
	}
}

func (cr *credentials) authority(name pki.Authority, withKey bool) {
	pair, err := cr.cluster.PKI.Authority(name)
	if !withKey {
		pair.Key = nil
	}
	cr.pair(string(name), pair, err)
}

func (cr *credentials) certificate(name, unit string, spec pki.Spec) {
	pair, err := cr.cluster.PKI.Issue(pki.OfNode(cr.node.Name, name), spec)
	cr.pair(name, pair, err, unit)
}

func (cr *credentials) pair(name string, pair pki.Pair, err error, restart ...string) {
	cr.add(fileset.File{Path: path.Join(layout.PKIDir, name+".crt"), Mode: 0o644, Data: pair.Cert, Restart: restart}, err)
	if pair.Key != nil {
		cr.add(fileset.File{Path: path.Join(layout.PKIDir, name+".key"), Mode: 0o600, Data: pair.Key, Restart: restart, Secret: true}, nil)
	}
}

func (cr *credentials) kubeconfig(program, user string, groups ...string) {
	data, err := cr.cluster.Identity(cr.node, user, groups...)
	cr.add(fileset.File{
		Path: path.Join(layout.ConfigDir, program+".kubeconfig"), Mode: 0o600, Data: data,
		Restart: []string{program + ".service"}, Secret: true,
	}, err)
}

func (cr *credentials) add(file fileset.File, err error) {
	if cr.err == nil {
		cr.files, cr.err = append(cr.files, file), err
	}
}
