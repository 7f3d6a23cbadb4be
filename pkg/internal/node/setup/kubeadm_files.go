package setup

import (
	"path"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const kubeadmDir = "/etc/kubernetes"

// kubeadmNames maps our keys, certificates and kubeconfigs to their names in kubeadmDir. A name with no ending stands for a certificate and its key.
var kubeadmNames = map[string]string{
	"ca": "pki/ca", "apiserver": "pki/apiserver", "apiserver-kubelet-client": "pki/apiserver-kubelet-client",
	"front-proxy-ca": "pki/front-proxy-ca", "front-proxy-client": "pki/front-proxy-client",
	"etcd-ca": "pki/etcd/ca", "etcd": "pki/etcd/server pki/etcd/peer", "apiserver-etcd-client": "pki/apiserver-etcd-client pki/etcd/healthcheck-client",

	"service-account.key": "pki/sa.key", "kubelet.kubeconfig": "kubelet.conf",
	"kube-controller-manager.kubeconfig": "controller-manager.conf", "kube-scheduler.kubeconfig": "scheduler.conf",
}

// kubectlScript is on the PATH of a command that the engine runs in the node.
const kubectlScript = `#!/bin/sh
[ -e ~/.kube/config ] || export KUBECONFIG="${KUBECONFIG:-` + kubeadmDir + `/admin.conf}"
exec ` + layout.BinDir + `/kubectl "$@"
`

// kubeadmFiles are copies of a container node's credentials where kubeadm has them, since flags, pods' volumes and scripts
// name those paths. Links would lead nowhere in a pod. A path that the user has filled or mounted stays theirs.
func (n Node) kubeadmFiles(credentials []fileset.File) (files []fileset.File, err error) {
	if !n.Profile.Driver.Can().OwnMachines {
		return nil, nil
	}
	mounted := spec.MountPoints(n.Profile.MountsOf(n.Index))
	add := func(name string, f fileset.File) {
		// A change of the original restarts whatever may read the copy.
		if f.Path, f.Optional, f.Restart = name, true, nil; !layout.Within(name, mounted...) {
			files = append(files, f)
		}
	}
	for _, f := range credentials {
		name, ending := path.Base(f.Path), path.Ext(f.Path)
		if whole := kubeadmNames[name]; whole != "" {
			add(path.Join(kubeadmDir, whole), f)
		}
		for stem := range strings.FieldsSeq(kubeadmNames[strings.TrimSuffix(name, ending)]) {
			add(path.Join(kubeadmDir, stem+ending), f)
		}
	}
	if n.Role != profile.ControlPlane {
		return files, nil
	}
	tokens, err := n.PKI.Authority(pki.Tokens)
	if err != nil {
		return nil, err
	}
	admin, err := n.Identity("kubernetes-admin", "system:masters")
	add(kubeadmDir+"/pki/sa.pub", fileset.File{Data: tokens.PublicKey()})
	add(kubeadmDir+"/admin.conf", fileset.File{Data: admin, Secret: true})
	add("/usr/local/bin/kubectl", fileset.File{Data: []byte(kubectlScript), Mode: 0o755})
	return files, err
}
