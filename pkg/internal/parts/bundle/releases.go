package bundle

import (
	"io"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

var (
	// SandboxImage holds each pod's namespaces.
	SandboxImage = pins.Get("pause").Image()
	// DNSImage is the name server that a new cluster runs first.
	DNSImage = pins.Get("coredns").Image()
	// BaseImage is what a container node's image is built on.
	BaseImage = pins.Get("debian").Image()
)

// CurrentParts are what a new cluster is made with.
var CurrentParts = profile.Parts{
	Etcd: pins.Get("etcd").Version, Containerd: pins.Get("containerd").Version, Runc: pins.Get("runc").Version,
	Crictl: pins.Get("crictl").Version, CNI: pins.Get("cni-plugins").Version,
}

// release is one published file and the programs that it brings.
type release struct {
	project, version string
	// address and checksums are HOST/PATH. Where the publisher has no checksum file, checksums is the digest itself.
	address, checksums string
	// archive says that the file is a gzipped tar. Otherwise it is the one program.
	archive bool
	// extract, if set, caches the one program from a file that is packed in another way.
	extract  func(file io.Reader, path string) error
	programs []string
	nodeDir  string
}

// releases lists all that a node runs. The digests are not pinned here: each
// comes from the checksum file that the publisher puts beside the release.
func releases(kubernetesVersion string, v profile.Parts, arch string) []release {
	var all []release
	for _, program := range kubernetesPrograms {
		all = append(all, kubernetesRelease(kubernetesVersion, "linux", arch, program))
	}
	github := func(repository, version, file string) string {
		return "github.com/" + repository + "/releases/download/" + version + "/" + file
	}
	etcd := github("etcd-io/etcd", v.Etcd, "")
	runcFiles := github("opencontainers/runc", v.Runc, "")
	// The static build runs on a host with any C library.
	containerd := github("containerd/containerd", v.Containerd, "containerd-static-"+v.Containerd[1:]+"-linux-"+arch+".tar.gz")
	crictl := github("kubernetes-sigs/cri-tools", v.Crictl, "crictl-"+v.Crictl+"-linux-"+arch+".tar.gz")
	cni := github("containernetworking/plugins", v.CNI, "cni-plugins-linux-"+arch+"-"+v.CNI+".tgz")
	return append(all,
		release{
			project: "etcd", version: v.Etcd, address: etcd + "etcd-" + v.Etcd + "-linux-" + arch + ".tar.gz", checksums: etcd + "SHA256SUMS",
			archive: true, programs: []string{"etcd"}, nodeDir: layout.BinDir,
		},
		release{
			project: "containerd", version: v.Containerd, address: containerd, checksums: containerd + ".sha256sum",
			archive: true, programs: []string{"containerd", "containerd-shim-runc-v2", "ctr"}, nodeDir: layout.BinDir,
		},
		release{
			project: runc, version: v.Runc, address: runcFiles + "runc." + arch, checksums: runcFiles + "runc.sha256sum",
			programs: []string{runc}, nodeDir: layout.BinDir,
		},
		release{
			project: "crictl", version: v.Crictl, address: crictl, checksums: crictl + ".sha256",
			archive: true, programs: []string{"crictl"}, nodeDir: layout.BinDir,
		},
		release{
			project: "cni-plugins", version: v.CNI, address: cni, checksums: cni + ".sha256",
			archive: true, programs: []string{"ptp", "host-local", "portmap", "loopback"}, nodeDir: layout.CNIDir,
		},
	)
}

const (
	kubernetes, runc   = "kubernetes", "runc"
	kubernetesReleases = "dl.k8s.io/release/"
)

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl"}

func kubernetesRelease(version, goos, arch, program string) release {
	if goos == "windows" {
		program += ".exe"
	}
	address := kubernetesReleases + version + "/bin/" + goos + "/" + arch + "/" + program
	return release{
		project: kubernetes, version: version, address: address, checksums: address + ".sha256",
		programs: []string{program}, nodeDir: layout.BinDir,
	}
}
