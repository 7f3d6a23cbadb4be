package kind

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// defaultName is that of a cluster which is given none.
const defaultName = "kind"

func contextOf(name string) string { return "kind-" + name }

// cluster is a profile whose context and nodes are named as kind names them. No other profile is ever listed or touched.
type cluster struct{ *profile.Profile }

// name is the one that kind's commands take, which need not be the profile's.
func (c cluster) name() string { return c.Names.NodePrefix }

func (c cluster) nodes() (names []string) {
	for _, n := range c.Nodes {
		names = append(names, n.MachineName())
	}
	return names
}

// census is the home at one moment.
type census struct {
	profiles []string
	clusters []cluster
}

func (p *program) census() (c census, err error) {
	c.profiles, err = profile.List(p.env.Dirs)
	for _, name := range c.profiles {
		if found := profile.Salvage(p.env.Dirs, name); found != nil && found.Names.NodePrefix != "" && found.Names.Context == contextOf(found.Names.NodePrefix) {
			c.clusters = append(c.clusters, cluster{found})
		}
	}
	slices.SortFunc(c.clusters, func(a, b cluster) int { return strings.Compare(a.name(), b.name()) })
	return c, err
}

// clusters are those in the engine that KIND_EXPERIMENTAL_PROVIDER names, or else all.
func (p *program) clusters() ([]cluster, error) {
	driver, err := provider()
	if err != nil {
		return nil, err
	}
	c, err := p.census()
	return slices.DeleteFunc(c.clusters, func(c cluster) bool { return driver != "" && c.Driver != driver }), err
}

func named(clusters []cluster, name string) (cluster, bool) {
	if at := slices.IndexFunc(clusters, func(c cluster) bool { return c.name() == name }); at >= 0 {
		return clusters[at], true
	}
	return cluster{}, false
}

// need finds a cluster that must exist.
func (p *program) need(name string) (cluster, error) {
	clusters, err := p.clusters()
	c, found := named(clusters, name)
	if err == nil && !found {
		err = fault.NoProfile.New("%s", fmt.Sprintf("no nodes found for cluster %q", name)).Next("Name another with --name, or see what exists with: kind get clusters")
	}
	return c, err
}

// freeProfile is the cluster's own name, unless no profile can have that or another has it.
func (c census) freeProfile(name string) string {
	const longestStem = 40
	stem := strings.ReplaceAll(contextOf(name), ".", "-")
	stem = strings.TrimRight(stem[:min(len(stem), longestStem)], "-")
	for number := 1; profile.ValidateName(name) != nil || slices.Contains(c.profiles, name); number++ {
		if name = stem; number > 1 {
			name = fmt.Sprintf("%s-%d", stem, number)
		}
	}
	return name
}

// provider is empty if any engine will do.
func provider() (profile.Driver, error) {
	const variable = "KIND_EXPERIMENTAL_PROVIDER"
	driver := profile.Driver(strings.ToLower(strings.TrimSpace(os.Getenv(variable))))
	if !slices.Contains([]profile.Driver{"", profile.Docker, profile.Podman}, driver) {
		return "", fault.BadValue.Wrap(fault.BadValue.New("dozekube has no %s driver", driver).Next("Use one of: %s", "docker, podman"), "%s", variable)
	}
	return driver, nil
}
