// Package dockerd puts a Docker daemon on a node, which builds straight into the
// images of the kubelet. It runs only while it has clients or containers.
package dockerd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"text/template"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Port is where the daemon is reached on the node. It is not Docker's usual one, which an SSH host may use itself.
const Port = 8376

const (
	configDir  = layout.ConfigDir + "/docker"
	socketUnit = "dozekube-docker.socket"
	daemonUnit = "dozekube-dockerd.service"
)

// Daemon is what decides the daemon's files.
type Daemon struct {
	Profile *profile.Profile
	Parts   []bundle.Part
	// Authority signs Server and the only client that is let in.
	Authority, Server pki.Pair
}

// Install writes what differs, and reports whether anything did.
func (d Daemon) Install(ctx context.Context, node remote.Runner) (changed bool, err error) {
	set, err := d.fileSet()
	if err != nil {
		return false, err
	}
	result, err := fileset.Sync(ctx, node, set)
	return len(result.Changed) > 0, err
}

// Log is the end of what the daemon has said.
func Log(ctx context.Context, node remote.Runner) string {
	out, _ := remote.Output(ctx, node, "journalctl -q --no-pager -o cat -n 8 -u "+daemonUnit)
	return string(bytes.TrimSpace(out))
}

// daemonConfig is the part of Docker's daemon.json that is not given by flags.
type daemonConfig struct {
	Features           map[string]bool `json:"features"`
	InsecureRegistries []string        `json:"insecure-registries,omitempty"`
	RegistryMirrors    []string        `json:"registry-mirrors,omitempty"`
}

func (d Daemon) fileSet() (fileset.Set, error) {
	templates, err := template.New("").Option("missingkey=error").ParseFS(deploy.Node(), "docker/*")
	if err != nil {
		return fileset.Set{}, err
	}
	config, err := json.Marshal(daemonConfig{map[string]bool{"containerd-snapshotter": true}, d.Profile.Tuning.InsecureRegistries, d.Profile.Tuning.RegistryMirrors})
	restart := []string{daemonUnit}
	set := fileset.Set{Name: "docker", Units: []string{socketUnit}, Files: []fileset.File{
		{Path: configDir + "/daemon.json", Data: config, Restart: restart},
		{Path: configDir + "/ca.pem", Data: d.Authority.Cert, Restart: restart},
		{Path: configDir + "/cert.pem", Data: d.Server.Cert, Restart: restart},
		{Path: configDir + "/key.pem", Data: d.Server.Key, Restart: restart, Secret: true},
	}}
	for _, part := range d.Parts {
		set.Files = append(set.Files, fileset.File{Path: part.NodePath, Mode: part.Mode, Source: part.Source, Digest: part.Digest, Restart: restart})
	}
	render := func(name, to string, mode fs.FileMode, data any) {
		var text bytes.Buffer
		err = cmp.Or(err, templates.ExecuteTemplate(&text, name, data))
		set.Files = append(set.Files, fileset.File{Path: to, Mode: mode, Data: text.Bytes()})
	}

	ip, badIP := netip.ParseAddr(d.Profile.Nodes[0].IP)
	err = cmp.Or(err, badIP)
	listen := "0.0.0.0"
	if !d.Profile.Driver.Can().OwnMachines {
		listen = "127.0.0.1" // Its network is not the user's alone.
	}
	// The part of the pods' range that no node gets is routed and kept from proxies like the others. Builds have IPv4 in any cluster.
	network := d.Profile.Network()
	subnet := cmp.Or(network.SpareRanges().Of(layout.IPv4), layout.Network{}.OrDefaults().SpareRanges()[0])
	data := map[string]any{
		"IP": ip, "Listen": net.JoinHostPort(listen, strconv.Itoa(Port)), "Inner": net.JoinHostPort("127.0.0.1", strconv.Itoa(Port+1)),
		"Subnet": subnet, "Gateway": netip.PrefixFrom(layout.Nth(subnet, 1), subnet.Bits()), "OnlyIPv6": network.Family() == layout.IPv6,
	}
	render("daemon", configDir+"/daemon", 0o755, data)
	for _, unit := range []string{socketUnit, daemonUnit, "dozekube-docker.service", "dozekube-docker-awake.service"} {
		render(unit, path.Join(layout.UnitDir, unit), 0o644, data)
	}

	// It is the daemon that pushes, so localhost:PORT has to lead where it does for the user.
	for _, port := range slices.Sorted(maps.Keys(d.Profile.Published)) {
		if host := d.Profile.Published[port]; port != d.Profile.Network().APIPort && port != Port && host != port {
			unit := fmt.Sprintf("dozekube-docker-port-%d", host)
			for _, kind := range []string{".socket", ".service"} {
				render("published"+kind, path.Join(layout.UnitDir, unit+kind), 0o644, struct {
					IP         netip.Addr // systemd takes an IPv6 address before a port without brackets.
					Host, Node int
				}{ip, host, port})
			}
			set.Units = append(set.Units, unit+".socket")
		}
	}
	return set, err
}
