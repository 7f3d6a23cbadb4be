package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const (
	leastMemoryMiB = 900
	podRangeFlag   = "pod-network-cidr"
)

var driverNames = []string{string(profile.Docker), string(profile.Podman), string(profile.SSH)}

// vmDrivers are minikube's.
var vmDrivers = strings.Fields("hyperkit hyperv krunkit kvm2 parallels qemu qemu2 vfkit virtualbox vmware vmwarefusion xhyve")

// settingReader keeps the first error, so that settings can be read in a row.
type settingReader struct {
	app *app
	cmd *cobra.Command
	err error
	// notes are shown if no setting is refused.
	notes []i18n.Message
}

func (r *settingReader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *settingReader) note(text i18n.Message) { r.notes = append(r.notes, text) }

func readSetting[T any](r *settingReader, name string, parse func(string) (T, error)) spec.Given[T] {
	v, source, err := parseSetting(r.app, r.cmd, name, parse)
	r.fail(err)
	return spec.Given[T]{Value: v, Name: r.app.settingName(name, source), Source: source}
}

func readSwitch(r *settingReader, name string) spec.Given[bool] {
	return readSetting(r, name, value.ParseBool)
}

// readList gives the items in their canonical spelling, sorted, so that lists can be compared.
func readList[T any](r *settingReader, name string, parse func(string) (T, error)) spec.Given[[]string] {
	list := readOrdered(r, name, parse)
	slices.Sort(list.Value)
	return list
}

// readOrdered is readList for a list whose order matters.
func readOrdered[T any](r *settingReader, name string, parse func(string) (T, error)) spec.Given[[]string] {
	texts, source := r.app.settingList(r.cmd, name)
	if source == spec.FromFlag && slices.Equal(texts, []string{""}) { // An empty flag clears the saved list.
		texts = nil
	}
	return parseList(r, name, texts, source, parse)
}

func parseList[T any](r *settingReader, name string, texts []string, source spec.Source, parse func(string) (T, error)) spec.Given[[]string] {
	list := spec.Given[[]string]{Name: r.app.settingName(name, source), Source: source}
	for _, text := range texts {
		item, err := parse(text)
		if err != nil {
			r.fail(fault.BadValue.Wrap(err, "%s", list.Label()))
			break
		}
		list.Value = append(list.Value, fmt.Sprint(item))
	}
	return list
}

func parseVersion(text string) (string, error) {
	wish, err := bundle.ParseWish(text)
	return string(wish), err
}

func readStartRequest(a *app, cmd *cobra.Command) (spec.Start, error) {
	r := &settingReader{app: a, cmd: cmd}
	request := spec.Start{
		AutoPause:         readSetting(r, autoPauseSetting, value.ParseBool),
		AutoPauseInterval: readSetting(r, intervalSetting, func(text string) (string, error) { return text, nil }),
		Driver:            readSetting(r, "driver", parseDriver),
		KubernetesVersion: readSetting(r, "kubernetes-version", parseVersion),
		Nodes:             readSetting(r, "nodes", parseNodeCount),
		CPUs:              readSetting(r, "cpus", value.ParseCPUs),
		MemoryMiB:         readSetting(r, "memory", parseNodeMemory),
		Ports:             readList(r, "ports", spec.ParseAskedPort),
		Mounts:            readList(r, "mount-string", spec.ParseMount),
		ByNode:            a.file.ByNode(),
		Images:            a.file.ListedImages(),
		IPFamily:          readSetting(r, "ip-family", spec.ParseIPFamily),
		Isolated:          readSetting(r, "isolated", value.ParseBool),
		KeepContext:       readSetting(r, "keep-context", value.ParseBool),
		Kubeconfig:        readSetting(r, kubeconfigFlag, spec.ParseKubeconfig),
		WaitTimeout:       readSetting(r, "wait-timeout", parseWait),
		FromSnapshot:      readSetting(r, "from-snapshot", func(text string) (string, error) { return text, nil }),
		SSH:               readLogin(r),
	}
	request.Addons.Value, request.Addons.Source = a.settingList(cmd, "addons")
	readMinikubeFlags(r, &request)
	readNameFlags(r, &request)
	judgeForeignFlags(r)
	if r.err == nil {
		for _, note := range r.notes {
			a.ui.Info("%s", note)
		}
	}
	return request, r.err
}

// dockerRuntime is taken for containerd, into which docker-env builds.
const dockerRuntime = "docker"

func parseRuntime(text string) (string, error) {
	switch name := strings.ToLower(text); name {
	case spec.ContainerRuntime, dockerRuntime:
		return name, nil
	case "auto":
		return spec.ContainerRuntime, nil
	}
	return "", fault.BadValue.New("%q is not supported: nodes run containerd", text).
		Next("Leave the flag out. Images built with Docker or Podman run on containerd too.")
}

func parseDriver(text string) (profile.Driver, error) {
	switch name := strings.ToLower(text); {
	case slices.Contains(driverNames, name):
		return profile.Driver(name), nil
	case name == "none":
		return "", fault.BadValue.New("dozekube has no %s driver", name).
			Next("Use --driver=docker or --driver=podman. To run on this machine itself, use: --driver=ssh --ssh-ip-address=localhost")
	case slices.Contains(vmDrivers, name):
		return "", fault.BadValue.New("dozekube has no %s driver", name).
			Next("Use --driver=docker or --driver=podman, or start a VM yourself and use: --driver=ssh --ssh-ip-address=ADDRESS")
	}
	return "", fault.BadValue.New("%q is not valid", text).Next("Use one of: %s", strings.Join(driverNames, ", "))
}

func parseNodeCount(text string) (int, error) {
	n, err := value.ParseInt(text)
	if err == nil && (n < 1 || n > spec.MaxNodes) {
		err = fault.BadValue.New("a cluster has from 1 to %d nodes", spec.MaxNodes)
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
