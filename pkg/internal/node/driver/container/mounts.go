package container

import (
	"context"
	"encoding/csv"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// bindFlag shares a path so that the engine fails if its own machine lacks it. Podman's --volume does that, while
// Docker's makes an empty folder there. Neither flag relabels the user's files, since SELinux does not confine a node.
func (d *containerDriver) bindFlag(m spec.Mount) []string {
	// Docker's --mount takes no space at the end of a path, and Docker Desktop passes on no socket through it.
	if d.engine.Name == profile.Podman || isSpecial(m.Host) || m.Host != strings.TrimSpace(m.Host) || m.Node != strings.TrimSpace(m.Node) {
		return []string{"--volume", m.String()}
	}
	fields := []string{"type=bind", "source=" + m.Host, "target=" + m.Node}
	if m.ReadOnly {
		fields = append(fields, "readonly")
	}
	if m.Follows {
		fields = append(fields, "bind-propagation=rslave")
	}
	var record strings.Builder
	_ = csv.NewWriter(&record).WriteAll([][]string{fields}) // A builder never fails.
	return []string{"--mount", strings.TrimSuffix(record.String(), "\n")}
}

// isSpecial holds for a socket, a pipe or a device.
func isSpecial(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// withBindFlags respells the mounts in a node's spec, whose digest does not depend on how the engine wants them.
func (d *containerDriver) withBindFlags(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg != "--volume" {
			continue
		}
		if mount, err := spec.ParseMount(args[i+1]); err == nil {
			copy(args[i:], d.bindFlag(mount))
		}
	}
	return args
}

// withSharingAdvice recognises an engine that has not found the path of a mount, which exists here.
func withSharingAdvice(err error) error {
	if !engine.Said(err, "bind source path does not exist", "mounts denied", "statfs /") {
		return err
	}
	return fault.NotShared.Wrap(err, "the container engine cannot see a folder of this machine").WithKind(fault.NotShared)
}

// checkShared refuses a mount whose path the engine's virtual machine lacks, or has as a folder of its own, where the pods' writes would stay.
func (d *containerDriver) checkShared(ctx context.Context) error {
	image, err := d.nodeImage(ctx)
	if err != nil {
		return err
	}
	var group errgroup.Group
	checked := map[string]bool{}
	for _, node := range d.Profile.Nodes {
		for _, text := range d.Profile.MountsOf(node.Index) {
			m, err := spec.ParseMount(text)
			// Whoever mounts the kernel's own folders means those of the nodes' kernel.
			if err != nil || checked[m.Host] || isSpecial(m.Host) || layout.Within(m.Host, "/dev", "/lib/modules", "/proc", "/sys") {
				continue
			}
			checked[m.Host] = true
			group.Go(func() error { return d.lookFromInside(ctx, image, m) })
		}
	}
	return group.Wait()
}

func (d *containerDriver) lookFromInside(ctx context.Context, image string, m spec.Mount) error {
	const place = "/shared"
	entry, remove := landmark(m)
	defer remove()
	flags := append(d.bindFlag(spec.Mount{Host: m.Host, Node: place, ReadOnly: true}), "--security-opt=label=disable")
	out, err := d.runOnce(ctx, image, flags, "sh", "-c", `[ -e "$0" ] || [ -L "$0" ] || echo missing`, path.Join(place, entry))
	if err == nil && len(out) > 0 {
		return fault.NotShared.New("%s has a folder %s of its own, and cannot see the one on this machine", d.engine.Name, m.Host)
	}
	return withSharingAdvice(err)
}

// landmark names an entry by which to know a mount's folder. An empty folder gets one until remove is called, if pods may write there.
func landmark(m spec.Mount) (name string, remove func()) {
	const prefix = ".dozekube-"
	remove = func() {}
	if dir, err := os.Open(m.Host); err == nil {
		defer dir.Close()
		names, _ := dir.Readdirnames(100) // A file has none.
		// Another command's may go at any moment.
		if at := slices.IndexFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }); at >= 0 {
			return names[at], remove
		}
	}
	if m.ReadOnly {
		return "", remove
	}
	made, err := os.MkdirTemp(m.Host, prefix)
	if err != nil {
		return "", remove
	}
	return filepath.Base(made), func() { _ = os.Remove(made) }
}
