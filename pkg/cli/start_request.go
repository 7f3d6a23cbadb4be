package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/bundle"
	"github.com/dozekube/dozekube/pkg/internal/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/engine"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/value"
)

const (
	containerRuntime = "containerd"
	maxNodes         = 100
	leastMemoryMiB   = 900
)

var driverNames = []string{string(profile.Docker), string(profile.Podman), string(profile.SSH)}

// given is a setting's value, and where it came from.
type given[T any] struct {
	value  T
	name   string
	source settingSource
}

func (g given[T]) label() string { return g.source.label(g.name) }

// startRequest is the flags, variables and saved defaults of `start`, each checked on its own.
type startRequest struct {
	interval              given[string]
	addons                given[[]string]
	driver                given[profile.Driver]
	version               given[string]
	nodes, cpus, memory   given[int]
	ports, mounts         given[[]string]
	isolated, keepContext given[bool]
	wait                  given[time.Duration]
	login                 profile.Login
	// mergeLogin corrects the saved way to a host with the --ssh-* settings.
	mergeLogin func(saved profile.Login) (profile.Login, error)
	// sshFlags are the --ssh-* settings that were given for this run.
	sshFlags map[string]settingSource
}

// settingReader keeps the first error, so that settings can be read in a row.
type settingReader struct {
	app *app
	cmd *cobra.Command
	err error
}

func readSetting[T any](r *settingReader, name string, parse func(string) (T, error)) given[T] {
	v, source, err := parseSetting(r.app, r.cmd, name, parse)
	r.err = cmp.Or(r.err, err)
	return given[T]{v, name, source}
}

// readList gives the items in their canonical spelling, sorted, so that lists can be compared.
func readList[T fmt.Stringer](r *settingReader, name string, parse func(string) (T, error)) given[[]string] {
	texts, source := r.app.settingList(r.cmd, name)
	list := given[[]string]{name: name, source: source}
	for _, text := range texts {
		item, err := parse(text)
		if err != nil {
			r.err = cmp.Or(r.err, error(fault.BadValue.Wrap(err, "%s", list.label())))
			break
		}
		list.value = append(list.value, item.String())
	}
	slices.Sort(list.value)
	return list
}

func readStartRequest(a *app, cmd *cobra.Command) (startRequest, error) {
	r := &settingReader{app: a, cmd: cmd}
	readSetting(r, "container-runtime", parseRuntime)
	request := startRequest{
		// The addon's own setting checks the interval, later.
		interval:    readSetting(r, intervalSetting, func(text string) (string, error) { return text, nil }),
		driver:      readSetting(r, "driver", parseDriver),
		version:     readSetting(r, "kubernetes-version", bundle.CheckVersion),
		nodes:       readSetting(r, "nodes", parseNodeCount),
		cpus:        readSetting(r, "cpus", value.ParseCPUs),
		memory:      readSetting(r, "memory", parseNodeMemory),
		ports:       readList(r, "ports", container.ParsePort),
		mounts:      readList(r, "mount-string", container.ParseMount),
		isolated:    readSetting(r, "isolated", value.ParseBool),
		keepContext: readSetting(r, "keep-context", value.ParseBool),
		wait:        readSetting(r, "wait-timeout", parseWait),
		sshFlags:    map[string]settingSource{},
	}
	request.addons.value, request.addons.source = a.settingList(cmd, "addons")
	for _, name := range []string{"ssh-ip-address", "ssh-port", "ssh-user", "ssh-key"} {
		if _, source := a.setting(cmd, name); source.explicit() {
			request.sshFlags[name] = source
		}
	}
	request.mergeLogin = func(saved profile.Login) (profile.Login, error) { return mergeSSHLogin(a, cmd, saved) }
	var err error
	request.login, err = sshLogin(a, cmd)
	return request, cmp.Or(r.err, err)
}

func parseRuntime(text string) (string, error) {
	if !strings.EqualFold(text, containerRuntime) {
		return "", fault.BadValue.New("%q is not supported: nodes run containerd", text).
			Next("Leave the flag out. Images built with Docker or Podman run on containerd too.")
	}
	return containerRuntime, nil
}

func parseDriver(text string) (profile.Driver, error) {
	if name := strings.ToLower(text); slices.Contains(driverNames, name) {
		return profile.Driver(name), nil
	}
	return "", fault.BadValue.New("%q is not valid", text).Next("Use one of: %s", strings.Join(driverNames, ", "))
}

func parseNodeCount(text string) (int, error) {
	n, err := value.ParseInt(text)
	if err == nil && (n < 1 || n > maxNodes) {
		err = fault.BadValue.New("a cluster has from 1 to %d nodes", maxNodes)
	}
	return n, err
}

func parseNodeMemory(text string) (int, error) {
	mib, err := value.ParseMemoryMiB(text)
	if err == nil && mib != 0 && mib < leastMemoryMiB {
		err = fault.BadValue.New("%d MiB is too little for Kubernetes, which needs %d MiB", mib, leastMemoryMiB).
			Next("A bare number counts MiB. For gigabytes, add a unit, as in 4g.")
	}
	return mib, err
}

func parseWait(text string) (time.Duration, error) {
	d, err := value.ParseDuration(text)
	if err == nil && d <= 0 {
		err = fault.BadValue.New("%q is not valid", text)
	}
	return d, err
}

func (r startRequest) newProfile(ctx context.Context, name string) (*profile.Profile, error) {
	p := &profile.Profile{
		Name: name, ID: strings.ToLower(rand.Text()), Driver: r.driver.value,
		KubernetesVersion: r.version.value, ContainerRuntime: containerRuntime,
		Nodes: []profile.Node{{Name: name, Role: profile.ControlPlane}},
	}
	if !r.driver.source.explicit() && r.sshFlags["ssh-ip-address"] == sourceFlag {
		p.Driver = profile.SSH
	}
	if err := r.checkFitsDriver(p.Driver); err != nil {
		return nil, err
	}
	if p.Driver == profile.SSH {
		if r.login.Address == "" {
			return nil, fault.Usage.New("the ssh driver needs a host").Next("Name it with --ssh-ip-address.")
		}
		p.Nodes[0].SSH = r.login
		return p, nil
	}

	e, err := engine.Detect(ctx, p.Driver)
	if err != nil {
		return nil, err
	}
	p.Driver, p.CPUs, p.MemoryMiB = e.Name, r.cpus.value, r.memory.value
	p.Isolated, p.Ports, p.Mounts = r.isolated.value, r.ports.value, r.mounts.value
	for index := 1; index < r.nodes.value; index++ {
		p.Nodes = append(p.Nodes, profile.Node{Name: p.NodeName(index), Role: profile.Worker, Index: index})
	}
	return p, nil
}

// checkFitsDriver refuses a flag that the driver would have to ignore. A variable
// or a saved default may be meant for the user's other profiles, so it passes.
func (r startRequest) checkFitsDriver(driver profile.Driver) error {
	if driver != profile.SSH {
		for name, source := range r.sshFlags {
			if source == sourceFlag {
				return fault.Usage.New("%s is only for the ssh driver", "--"+name)
			}
		}
		return nil
	}
	for name, used := range map[string]bool{
		r.cpus.name:     r.cpus.source == sourceFlag,
		r.memory.name:   r.memory.source == sourceFlag,
		r.ports.name:    r.ports.source == sourceFlag,
		r.mounts.name:   r.mounts.source == sourceFlag,
		r.isolated.name: r.isolated.source == sourceFlag && r.isolated.value,
	} {
		if used {
			return fault.Usage.New("%s is only for the docker and podman drivers", "--"+name)
		}
	}
	if r.nodes.source == sourceFlag && r.nodes.value > 1 {
		return fault.Usage.New("%s is only for the docker and podman drivers", "--nodes").Next("Add further hosts with: dozekube node add --ssh-ip-address HOST")
	}
	return nil
}

// update takes over what may change on an existing cluster, and refuses the rest.
func (r startRequest) update(p *profile.Profile) error {
	errs := []error{fixed(r.driver, p.Driver), fixed(r.version, p.KubernetesVersion)}
	if err := fixed(r.nodes, len(p.Nodes)); err != nil {
		errs = append(errs, fault.From(err).Next("Change the nodes with dozekube node add or dozekube node delete."))
	} else {
		r.nodes.source = sourceDefault
	}
	if p.Driver == profile.SSH {
		var err error
		p.Nodes[0].SSH, err = r.mergeLogin(p.Nodes[0].SSH)
		errs = append(errs, err)
	} else {
		errs = append(errs, fixed(r.cpus, p.CPUs), fixed(r.memory, p.MemoryMiB), fixed(r.isolated, p.Isolated),
			fixed(r.ports, slices.Sorted(slices.Values(p.Ports))), fixed(r.mounts, slices.Sorted(slices.Values(p.Mounts))))
	}
	return cmp.Or(errors.Join(errs...), r.checkFitsDriver(p.Driver))
}

func fixed[T any](want given[T], have T) error {
	if wanted, had := fmt.Sprint(want.value), fmt.Sprint(have); want.source.explicit() && wanted != had {
		return fault.Immutable.New("%s cannot change on an existing cluster, from %s to %s", want.label(), had, wanted)
	}
	return nil
}
