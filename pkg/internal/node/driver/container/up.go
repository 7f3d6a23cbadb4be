package container

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Up may also change the profile's published ports and the node's address, if one was taken since Prepare.
func (d *containerDriver) Up(ctx context.Context, node *profile.Node) (driver.Conn, error) {
	signer, err := d.ensureKey()
	if err != nil {
		return nil, err
	}
	if err := d.handOverPorts(ctx); err != nil {
		return nil, err
	}
	d.mu.Lock()
	c, known := d.seen[node.MachineName()]
	delete(d.seen, node.MachineName())
	d.mu.Unlock()
	if !known {
		if c, err = d.find(ctx, node); err != nil {
			return nil, err
		}
	}
	_ = makeLayerStore(d.Dirs) // Podman starts no container whose folder is missing. AttachLayers reports a failure.
	resumed, err := d.resume(ctx, c, node)
	if err != nil {
		return nil, err
	}
	if !resumed {
		if err := d.replace(ctx, c, node); err != nil {
			return nil, err
		}
		node.SSH.HostKey = ""
	}
	return d.await(ctx, node, signer)
}

// resume runs the existing container, and reports false if a new one is needed.
func (d *containerDriver) resume(ctx context.Context, c *instance, node *profile.Node) (bool, error) {
	switch {
	case !d.fits(c, node):
		return false, nil
	case c.running():
		return true, nil
	case c.paused():
		_, err := d.engine.Output(ctx, "unpause", c.ID)
		return true, err
	}
	if err := d.halt(ctx, c); err != nil { // An interrupted command may have left it on its way down.
		return false, err
	}
	// If this fails, a new container cures a network that was made anew, and reports any other cause itself.
	err := d.engine.Complete(ctx, "start", c.ID)
	return err == nil, ctx.Err()
}

// fits reports whether c was created with the settings that the node has now.
func (d *containerDriver) fits(c *instance, node *profile.Node) bool {
	if c == nil {
		return false
	}
	spec, err := d.spec(node)
	return err == nil && c.Config.Labels[labelSpec] == digest(spec...)
}

// spec is the part of the engine's arguments that comes from the profile.
func (d *containerDriver) spec(node *profile.Node) ([]string, error) {
	signer, err := d.loadKey()
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.Profile
	args := slices.Concat([]string{"--network", d.networkName()}, addressArgs(node), []string{
		"--env", "DOZEKUBE_AUTHORIZED_KEY=" + strings.TrimSpace(string(gossh.MarshalAuthorizedKey(signer.PublicKey()))),
		"--env", "DOZEKUBE_ISOLATED=" + strconv.FormatBool(p.Isolated),
		"--publish", single(node.SSH.Port, 22).String(),
	})
	if node.Index == 0 {
		for _, port := range slices.Sorted(maps.Keys(p.Published)) {
			for _, mapping := range mappings(p, p.Published[port], port) {
				args = append(args, "--publish", mapping.String())
			}
		}
	}
	ports, err := spec.Mappings(p, node.Index)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		args = append(args, "--publish", port.String())
	}
	for _, mount := range p.MountsOf(node.Index) {
		args = append(args, "--volume", mount)
	}
	if p.CPUs > 0 {
		args = append(args, "--cpus", strconv.Itoa(p.CPUs))
	}
	if p.MemoryMiB > 0 {
		limit := fmt.Sprintf("%dm", p.MemoryMiB)
		args = append(args, "--memory", limit, "--memory-swap", limit)
	}
	return args, nil
}

// replace runs a new container on the node's volume, in place of old if that is not nil.
func (d *containerDriver) replace(ctx context.Context, old *instance, node *profile.Node) error {
	info, err := d.engineInfo(ctx)
	if err != nil {
		return err
	}
	image, err := d.nodeImage(ctx)
	if err != nil {
		return err
	}
	_, err = d.engine.Output(ctx, slices.Concat([]string{"volume", "create"}, d.labels(), []string{d.volumeName(node)})...)
	if err != nil && !engine.Said(err, "already exists") {
		return err
	}
	if old != nil {
		d.UI.Info("Node %s gets a new container. It keeps its data, and its pods start again.", node.MachineName())
	}
	const tries = 8
	for try := 1; ; try++ {
		if old != nil {
			retire := d.retire
			if try > 1 {
				retire = d.halt // After the first try, old is a new container, with no data.
			}
			if err := retire(ctx, old); err != nil {
				return err
			}
			if err := removeContainers(ctx, d.engine, old.ID); err != nil {
				return err
			}
		}
		spec, err := d.spec(node)
		if err != nil {
			return err
		}
		err = d.runWithLayers(ctx, node, d.runArgs(node, info, spec, image))
		if refusal := err; engine.Said(err, "container name") && engine.Said(err, "already in use") {
			if old, err = d.findLatecomer(ctx, node); err != nil {
				return err
			}
			if resumed, err := d.resume(ctx, old, node); resumed || err != nil {
				return err
			}
			if try == tries {
				return refusal
			}
			continue
		}
		// A start on other parts removes the node images that no container uses, as this one's was until now.
		if try < tries && engine.Said(err, "image not known", "no such image") {
			d.image.forget()
			if image, err = d.nodeImage(ctx); err != nil {
				return err
			}
			old = nil
			continue
		}
		addressTaken := d.isAddressTaken(err)
		if try == tries || !addressTaken && !engine.Said(err, "address already in use", "port is already allocated", "ports are not available") {
			if err != nil {
				d.removeUnstarted(ctx, node)
			}
			return withSharingAdvice(withModuleAdvice(info, err))
		}
		if old, err = d.find(ctx, node); err != nil {
			return err
		}
		if err := d.assignPorts(node, true, nil); err != nil {
			return err
		}
		d.giveAddresses(node, info, addressTaken)
	}
}

// removeUnstarted clears away a container that the engine has made and could not start. Its mounts
// may be the cause, and would keep the next try from looking for data in it, of which it has none.
func (d *containerDriver) removeUnstarted(ctx context.Context, node *profile.Node) {
	if c, _ := d.find(ctx, node); c != nil && !c.live() {
		_ = removeContainers(ctx, d.engine, c.ID) // If this fails, the next start replaces it.
	}
}

func (d *containerDriver) runArgs(node *profile.Node, info engine.Info, fixed []string, image string) []string {
	args := slices.Concat(d.engine.RuntimeFlags(info), []string{
		"run", "--detach", "--pull=never", "--name", node.MachineName(), "--hostname", node.Name,
		"--label", labelSpec + "=" + digest(fixed...),
		// systemd must be process 1, and reports its own failures only to a terminal.
		"--init=false", "--tty",
		"--privileged", "--cgroupns=private", "--pids-limit=-1",
		"--tmpfs", "/run:exec,mode=755", "--tmpfs", "/tmp:exec,mode=1777",
		"--env", "container=" + string(d.engine.Name),
	}, d.labels(), d.withBindFlags(fixed), d.neighbourFlags(), d.engine.LimitFlags(info))

	// The node's host key is read from its log, so the user's default log driver must not apply.
	if d.engine.Name == profile.Podman {
		// In its systemd mode, Podman would mount the host's own cgroup tree into the node.
		args = append(args, "--systemd=false", "--http-proxy=false", "--log-driver=k8s-file",
			"--volume", d.volumeName(node)+":/var:suid,exec,dev")
	} else {
		args = append(args, "--userns=host", "--log-driver=json-file", "--volume", d.volumeName(node)+":/var")
	}
	if name := d.hostName(info); name != "" {
		args = append(args, "--env", "DOZEKUBE_HOST_NAME="+name)
	}
	if hasModules(info) && !slices.Contains(spec.MountPoints(d.Profile.MountsOf(node.Index)), "/lib/modules") {
		args = append(args, "--volume", "/lib/modules:/lib/modules:ro")
	}
	return append(args, image)
}
