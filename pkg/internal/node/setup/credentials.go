package setup

import (
	"path"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// credentials collects a node's keys, certificates and kubeconfigs. A worker
// gets only its own, so it can act neither as another node nor as the control plane.
type credentials struct {
	node  Node
	files []fileset.File
	err   error
}

func (n Node) credentialFiles() ([]fileset.File, error) {
	cr := &credentials{node: n}
	controlPlane := n.Role == profile.ControlPlane

	cr.authority(pki.Cluster, controlPlane)
	cr.certificate("kubelet", Kubelet, pki.Spec{Authority: pki.Cluster, User: "kubelet-server", Hosts: n.names()})
	cr.kubeconfig("kubelet", "system:node:"+n.Name, "system:nodes")
	cr.kubeconfig("kube-proxy", "system:kube-proxy")
	if !controlPlane {
		return cr.files, cr.err
	}

	cr.authority(pki.Etcd, false)
	cr.authority(pki.FrontProxy, false)
	cr.authority(pki.Tokens, true)
	cr.certificate("etcd", etcd, pki.Spec{Authority: pki.Etcd, User: "etcd", Hosts: []string{"127.0.0.1"}})
	cr.certificate("apiserver", APIServer, pki.Spec{Authority: pki.Cluster, User: "kube-apiserver", Hosts: n.apiHosts()})
	cr.certificate("apiserver-etcd-client", APIServer, pki.Spec{Authority: pki.Etcd, User: "kube-apiserver"})
	cr.certificate("apiserver-kubelet-client", APIServer, pki.Spec{Authority: pki.Cluster, User: "kube-apiserver-kubelet-client"})
	cr.certificate("front-proxy-client", APIServer, pki.Spec{Authority: pki.FrontProxy, User: "front-proxy-client"})
	// A scraper may know these two by the node's address or by its name.
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		cr.certificate(name, name+".service", pki.Spec{Authority: pki.Cluster, User: name + "-server", Hosts: n.names("localhost", "127.0.0.1")})
	}
	cr.kubeconfig("kube-controller-manager", "system:kube-controller-manager")
	cr.kubeconfig("kube-scheduler", "system:kube-scheduler")
	sleep, err := n.Identity(sleepstate.User)
	cr.add(fileset.File{Path: sleepstate.Kubeconfig, Mode: 0o600, Data: sleep, Secret: true}, err)
	return cr.files, cr.err
}

func (n Node) apiHosts() []string {
	tuning := n.Profile.Tuning
	hosts := slices.Concat(tuning.APIServerIPs, tuning.APIServerNames)
	if address := tuning.ListenAddress; address.IsValid() && !address.IsUnspecified() {
		hosts = append(hosts, address.String())
	}
	if n.OtherIP != "" {
		hosts = append(hosts, n.OtherIP)
	}
	return append(hosts,
		n.APIHost, n.IP, n.Name, "localhost", "127.0.0.1", "::1", n.Profile.Network().APIService().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc."+n.Profile.Network().DNSDomain,
	)
}

func (cr *credentials) authority(name pki.Authority, withKey bool) {
	pair, err := cr.node.PKI.Authority(name)
	if !withKey {
		pair.Key = nil
	}
	cr.pair(string(name), pair, err)
}

func (cr *credentials) certificate(name, unit string, spec pki.Spec) {
	pair, err := cr.node.PKI.Issue(pki.OfNode(cr.node.Name, name), spec)
	cr.pair(name, pair, err, unit)
}

func (cr *credentials) pair(name string, pair pki.Pair, err error, restart ...string) {
	cr.add(fileset.File{Path: path.Join(layout.PKIDir, name+".crt"), Mode: 0o644, Data: pair.Cert, Restart: restart}, err)
	if pair.Key != nil {
		cr.add(fileset.File{Path: path.Join(layout.PKIDir, name+".key"), Mode: 0o600, Data: pair.Key, Restart: restart, Secret: true}, nil)
	}
}

func (cr *credentials) kubeconfig(program, user string, groups ...string) {
	data, err := cr.node.Identity(user, groups...)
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
