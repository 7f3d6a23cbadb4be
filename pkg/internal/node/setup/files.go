package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// configs are the templates in deploy/node/config, where each goes, and who must reread it.
var configs = []struct {
	template, dir string
	mode          fs.FileMode
	restart       []string
}{
	{"import-images", layout.ConfigDir, 0o755, []string{images}},
	{"link-static-pods", layout.ConfigDir, 0o755, nil},
	{"containerd.toml", layout.ConfigDir, 0o644, []string{containerd}},
	{"audit-policy.yaml", layout.ConfigDir, 0o644, []string{APIServer}},
	{"authentication.yaml", layout.ConfigDir, 0o644, []string{APIServer}},
	{"kubelet.yaml", layout.ConfigDir, 0o644, []string{Kubelet}},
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

	layout.Network
	SandboxImage                         string
	ControllerManagerPort, SchedulerPort int
	// Reserved is the part of the machine that pods may not count on.
	Reserved resources
	// Program is the digest of dozekube's own.
	Program string
	// Flags and Volumes are for the unit that is being rendered.
	Flags   userFlags
	Volumes []spec.Mount
	tuning  tuning
}

// NoProxy reports whether the user brings something in place of kube-proxy.
func (d templateData) NoProxy() bool { return spec.ProxyMode(d.Profile.Tuning) == spec.ProxyNone }

// FirstImages are the archives of the images that the node runs at once.
func (d templateData) FirstImages() []string {
	first := []string{bundle.ImagePath(bundle.SandboxImage)}
	if d.Node.Role == profile.ControlPlane {
		first = append(first, bundle.ImagePath(bundle.DNSImage))
	}
	return first
}

// EtcdSocket is the API server's way to etcd, unless the user has chosen another.
// It opens a connection for each resource, and this spares them all the cost of TLS.
func (d templateData) EtcdSocket() string {
	chosen := d.tuning.flags(spec.APIServer).has
	if d.tuning.flags(spec.Etcd).has("listen-client-urls") || slices.ContainsFunc([]string{"etcd-servers", "etcd-servers-overrides", "etcd-cafile", "etcd-certfile", "etcd-keyfile"}, chosen) {
		return ""
	}
	return "unix:///run/dozekube-etcd/etcd.sock"
}

// Anchors are the instances of anchor.slice that the host needs, one in each class of pods.
func (d templateData) Anchors() []string {
	if !d.Host.CgroupV1 {
		return nil
	}
	return []string{"kubepods-besteffort-anchor.slice", "kubepods-burstable-anchor.slice"}
}

// Taints is the node's as a YAML list, or empty.
func (d templateData) Taints() (string, error) {
	taints, err := spec.ParseTaints(d.Profile.ByNode[d.Node.Index].Taints)
	if len(taints) == 0 {
		return "", err
	}
	text, err := json.Marshal(taints)
	return string(text), err
}

// fileSet is all that Kubernetes needs on the node.
func (n Node) fileSet(h host) (fileset.Set, error) {
	t, err := tuningOf(n.Profile, n.Node)
	if err != nil {
		return fileset.Set{}, err
	}
	rendered, err := renderTemplates(templateData{
		tuning:  t,
		Profile: n.Profile,
		Node:    n.Node,
		Peers:   slices.DeleteFunc(slices.Clone(n.Profile.Nodes), func(other profile.Node) bool { return other.Name == n.Name }),
		Host:    h,
		Network: n.Profile.Network(), SandboxImage: bundle.SandboxImage,
		ControllerManagerPort: layout.ControllerManagerPort, SchedulerPort: layout.SchedulerPort,
		Reserved: h.Capacity.beyond(n.Profile), Program: n.Program.Digest,
	})
	if err != nil {
		return fileset.Set{}, err
	}
	credentials, err := n.credentialFiles()
	if err != nil {
		return fileset.Set{}, err
	}
	kubeadms, err := n.kubeadmFiles(credentials)
	if err != nil {
		return fileset.Set{}, err
	}
	registry, err := n.registryAccessFiles()
	if err != nil {
		return fileset.Set{}, err
	}
	return fileset.Set{
		Name:   "node",
		Files:  slices.Concat(partFiles(n.Parts, n.Role), rendered, credentials, kubeadms, registry, registryFiles(n.Profile, t)),
		Units:  startedUnits(n.Profile, n.Role),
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
		data.Flags, data.Volumes = data.tuning.unitFlags(name), data.tuning.volumes(componentOf[name])
		if err == nil {
			err = templates.ExecuteTemplate(&text, name, data)
		}
		file := fileset.File{Path: path.Join(dir, name), Mode: mode, Data: text.Bytes(), Restart: restart}
		if err == nil {
			err = data.tuning.setFields(&file)
		}
		files = append(files, file)
	}
	for _, unit := range append(startedUnits(data.Profile, data.Node.Role), layout.Slice, trim) {
		render(unit, layout.UnitDir, 0o644, nil)
	}
	if HasEarlyDNS(data.Profile) {
		render(earlyDNS, layout.UnitDir, 0o644, nil)
	}
	for _, unit := range lateUnits(data.Node.Role) {
		render(unit, layout.UnitDir, 0o644, []string{unit})
	}
	for _, anchor := range data.Anchors() {
		render("anchor.slice", layout.UnitDir, 0o644, nil)
		files[len(files)-1].Path = path.Join(layout.UnitDir, anchor)
	}
	whole := data
	for _, family := range whole.Families() {
		data = whole.only(family)
		render("network", layout.ConfigDir, 0o755, []string{network})
		files[len(files)-1].Path = path.Join(layout.ConfigDir, networkScripts[family])
	}
	if data = whole; data.PodCIDR.String() != layout.PodCIDR {
		files = append(files, fileset.File{Path: layout.PodRangesFile, Mode: 0o644, Data: []byte(data.PodCIDR.String())})
	}
	for _, config := range configs {
		render(config.template, config.dir, config.mode, config.restart)
	}
	if slices.Contains(startedUnits(data.Profile, data.Node.Role), dnsSearch) {
		render("dns-search", layout.ConfigDir, 0o755, nil)
	}
	// crictl grumbles when it has to look beside itself, but on the user's own host /etc is not ours.
	if !data.Profile.Driver.Can().OwnMachines {
		render("crictl.yaml", layout.BinDir, 0o644, nil)
	} else {
		render("crictl.yaml", "/etc", 0o644, nil)
		render(pulls, layout.UnitDir, 0o644, []string{pulls})
	}
	return files, err
}

// partFiles leaves out the programs that a node of this role never runs. A
// program's unit bears its name, and restarts when the program is replaced.
func partFiles(parts []bundle.Part, role profile.Role) []fileset.File {
	var files []fileset.File
	for _, part := range parts {
		file := fileset.File{Path: part.NodePath, Mode: part.Mode, Source: part.Source, Digest: part.Digest, KeepOther: part.Fixed}
		unit := path.Base(part.NodePath) + ".service"
		switch {
		case slices.Contains(Units(role), unit):
			file.Restart = []string{unit}
		case slices.Contains(Units(profile.ControlPlane), unit):
			continue
		case path.Dir(part.NodePath) == layout.ImagesDir:
			file.Restart = []string{images}
		}
		files = append(files, file)
	}
	return files
}

// registryAccessFiles give containerd the user's proxy and extra certificate authorities.
func (n Node) registryAccessFiles() ([]fileset.File, error) {
	const trustDir = layout.ConfigDir + "/trust"
	authorities, err := bundle.ExtraCAs(n.Dirs)
	if err != nil {
		return nil, err
	}
	var files []fileset.File
	network := n.Profile.Network()
	direct := []string{cmp.Or(n.Profile.Subnet, strings.Join(n.Profile.Addresses(n.Node), ",")), network.ServiceCIDR.String(), "." + network.DNSDomain, layout.MinikubeHostAlias}
	if pods := network.PodCIDR.String(); pods != layout.PodCIDR {
		direct = append(direct, pods)
	}
	variables := bundle.ProxyEnv(n.HostIP, direct...)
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
