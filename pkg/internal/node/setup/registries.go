package setup

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// registryFiles tell containerd where to look for each registry's images before it asks the registry in the usual way.
func registryFiles(p *profile.Profile, t tuning) []fileset.File {
	insecure := insecureHosts(p)
	hosts := t.mirrorHosts()
	add := func(registry, address string) {
		u, err := url.Parse(address)
		if header := fmt.Sprintf("[host.%q]\n", address); err == nil && !strings.Contains(hosts[registry], header) {
			// A path is the whole of the API's prefix if it starts as the API does.
			hosts[registry] += header + fmt.Sprintf("  skip_verify = %t\n  override_path = %t\n", slices.Contains(insecure, u.Host), strings.HasPrefix(u.Path, "/v2/"))
		}
	}
	for _, mirror := range p.Tuning.RegistryMirrors {
		add("docker.io", mirror)
	}
	if host, folder, _ := strings.Cut(p.Tuning.ImageRepository, "/"); host != "" {
		add("registry.k8s.io", "https://"+path.Join(host, "v2", folder))
		if slices.Contains(insecure, host) {
			add("registry.k8s.io", "http://"+path.Join(host, "v2", folder))
		}
	}
	for _, host := range insecure {
		// containerd treats loopback so already, and the registry addon has files of its own for it.
		if !strings.HasPrefix(host, "localhost:") && !strings.HasPrefix(host, "127.0.0.1:") {
			add(host, "https://"+host)
			add(host, "http://"+host)
		}
	}
	var files []fileset.File
	for _, registry := range slices.Sorted(maps.Keys(hosts)) {
		files = append(files, fileset.File{Path: path.Join(layout.RegistriesDir, registry, "hosts.toml"), Data: []byte(hosts[registry])})
	}
	return files
}

// insecureHosts spells out --insecure-registry. containerd knows no ranges, so
// a range stands for the addresses in it that the profile knows of.
func insecureHosts(p *profile.Profile) (hosts []string) {
	for _, entry := range p.Tuning.InsecureRegistries {
		within, err := netip.ParsePrefix(entry)
		if err != nil {
			hosts = append(hosts, entry)
			continue
		}
		known := []string{within.Addr().String()}
		for _, n := range p.Nodes {
			known = append(known, n.IP, n.HostIP, n.OtherIP, n.HostIPv6)
		}
		for _, text := range known {
			if address, err := netip.ParseAddr(text); err == nil && within.Contains(address) {
				host := netip.AddrPortFrom(address, 5000).String()
				hosts = append(hosts, host, strings.TrimSuffix(host, ":5000"))
			}
		}
	}
	return hosts
}
