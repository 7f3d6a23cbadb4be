package lifecycle

import (
	"bytes"
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/bundle"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/fileset"
	"github.com/dozekube/dozekube/pkg/internal/layout"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

// The units of a node.
const (
	network           = "dozekube-network.service"
	images            = "dozekube-images.service"
	containerd        = "containerd.service"
	etcd              = "etcd.service"
	apiServer         = "kube-apiserver.service"
	controllerManager = "kube-controller-manager.service"
	scheduler         = "kube-scheduler.service"
	kubelet           = "kubelet.service"
	kubeProxy         = "kube-proxy.service"
)

// earlyUnits start as soon as their files are there.
func earlyUnits(role profile.Role) []string {
	all := []string{layout.Target, network, images, containerd}
	if role == profile.ControlPlane {
		all = append(all, etcd, apiServer, kubelet)
	}
	return all
}

// lateUnits first start when the API is ready. Any sooner they would be refused,
// and their back-off would outlast the wait.
func lateUnits(role profile.Role) []string {
	if role == profile.ControlPlane {
		return []string{controllerManager, scheduler, kubeProxy}
	}
	return []string{kubelet, kubeProxy}
}

func units(role profile.Role) []string { return slices.Concat(earlyUnits(role), lateUnits(role)) }

// configs are the templates in deploy/node/config, where each goes, and who must reread it.
var configs = []struct {
	template, dir string
	mode          fs.FileMode
	restart       []string
}{
	{"network", layout.ConfigDir, 0o755, []string{network}},
	{"import-images", layout.ConfigDir, 0o755, []string{images}},
	{"containerd.toml", layout.ConfigDir, 0o644, []string{containerd}},
	{"kubelet.yaml", layout.ConfigDir, 0o644, []string{kubelet}},
	{"kube-proxy.yaml", layout.ConfigDir, 0o644, []string{kubeProxy}},
	{"pods.conflist", layout.ConfigDir + "/cni", 0o644, nil},
}

// templateData is what the templates in deploy/node see.
type templateData struct {
	Profile *profile.Profile
	Node    profile.Node
	// Peers are the other nodes.
	Peers []profile.Node
	Host  host

	APIPort                                                   int
	PodCIDR, ServiceCIDR, DNSService, DNSDomain, SandboxImage string
}

// nodeSet is all that Kubernetes needs on one node.
func nodeSet(c *cluster.Cluster, n *cluster.Node, h host, parts []bundle.Part) (fileset.Set, error) {
	rendered, err := renderTemplates(templateData{
		Profile: c.Profile,
		Node:    *n.Node,
		Peers:   slices.DeleteFunc(slices.Clone(c.Profile.Nodes), func(other profile.Node) bool { return other.Name == n.Name }),
		Host:    h,
		APIPort: layout.APIPort, PodCIDR: layout.PodCIDR, ServiceCIDR: layout.ServiceCIDR,
		DNSService: layout.DNSService, DNSDomain: layout.DNSDomain, SandboxImage: bundle.SandboxImage,
	})
	if err != nil {
		return fileset.Set{}, err
	}
	credentials, err := credentialFiles(c, n)
	if err != nil {
		return fileset.Set{}, err
	}
	registry, err := registryAccessFiles(c, n)
	if err != nil {
		return fileset.Set{}, err
	}
	return fileset.Set{
		Name:   "node",
		Files:  slices.Concat(partFiles(parts, n.Role), rendered, credentials, registry),
		Units:  earlyUnits(n.Role),
		NoWait: true,
	}, nil
}

func renderTemplates(data templateData) ([]fileset.File, error) {
	templates, err := template.New("").Option("missingkey=error").ParseFS(deploy.Node(), "units/*", "config/*")
	if err != nil {
		return nil, err
	}
	var files []fileset.File
	render := func(name, dir string, mode fs.FileMode, restart []string) {
		var text bytes.Buffer
		if err == nil {
			err = templates.ExecuteTemplate(&text, name, data)
		}
		files = append(files, fileset.File{Path: path.Join(dir, name), Mode: mode, Data: text.Bytes(), Restart: restart})
	}
	for _, unit := range append(earlyUnits(data.Node.Role), layout.Slice) {
		render(unit, layout.UnitDir, 0o644, nil)
	}
	for _, unit := range lateUnits(data.Node.Role) {
		render(unit, layout.UnitDir, 0o644, []string{unit})
	}
	for _, config := range configs {
		render(config.template, config.dir, config.mode, config.restart)
	}
	// crictl grumbles when it has to look beside itself, but on the user's own host /etc is not ours.
	if data.Profile.Driver == profile.SSH {
		render("crictl.yaml", layout.BinDir, 0o644, nil)
	} else {
		render("crictl.yaml", "/etc", 0o644, nil)
	}
	return files, err
}

// partFiles leaves out the programs that a node of this role never runs. A
// program's unit bears its name, and restarts when the program is replaced.
func partFiles(parts []bundle.Part, role profile.Role) []fileset.File {
	var files []fileset.File
	for _, part := range parts {
		file := fileset.File{Path: part.NodePath, Mode: part.Mode, Source: part.Source, Digest: part.Digest}
		unit := path.Base(part.NodePath) + ".service"
		switch {
		case slices.Contains(units(role), unit):
			file.Restart = []string{unit}
		case slices.Contains(units(profile.ControlPlane), unit):
			continue
		case path.Dir(part.NodePath) == layout.ImagesDir:
			file.Restart = []string{images}
		}
		files = append(files, file)
	}
	return files
}

// programSet is dozekube's own node programs. They are apart from nodeSet so
// that they upload while the API server starts.
func programSet(parts []bundle.Part) fileset.Set {
	set := fileset.Set{Name: "programs"}
	for _, part := range parts {
		set.Files = append(set.Files, fileset.File{
			Path: part.NodePath, Mode: part.Mode, Source: part.Source, Digest: part.Digest,
			Restart: []string{path.Base(part.NodePath) + ".service"},
		})
	}
	return set
}

// registryAccessFiles give containerd the user's proxy and extra certificate authorities.
func registryAccessFiles(c *cluster.Cluster, n *cluster.Node) ([]fileset.File, error) {
	const trustDir = layout.ConfigDir + "/trust"
	authorities, err := bundle.ExtraCAs(c.Dirs)
	if err != nil {
		return nil, err
	}
	var files []fileset.File
	variables := bundle.ProxyEnv(n.HostIP, cmp.Or(c.Profile.Subnet, n.IP))
	if len(authorities) > 0 {
		files = append(files, fileset.File{Path: trustDir + "/extra.crt", Mode: 0o644, Data: authorities, Restart: []string{containerd}})
		variables = append(variables, "SSL_CERT_DIR="+trustDir+":/etc/ssl/certs")
	}
	return append(files, fileset.File{
		Path: layout.ConfigDir + "/containerd.env", Mode: 0o600, Data: environmentFile(variables),
		Restart: []string{containerd}, Secret: true,
	}), nil
}

// environmentFile writes NAME=value pairs so that systemd reads each value unchanged.
func environmentFile(variables []string) []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	text := "# Set by dozekube start.\n"
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		text += name + `="` + escape.Replace(value) + "\"\n"
	}
	return []byte(text)
}
