package access

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strconv"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/host/dockerenv"
	"github.com/dozekube/dozekube/pkg/internal/host/relay"
	"github.com/dozekube/dozekube/pkg/internal/host/tunnel"
	"github.com/dozekube/dozekube/pkg/internal/node/dockerd"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
)

// dockerAuthority is apart from the cluster's, since a client of the daemon is root on the node.
const dockerAuthority pki.Authority = "docker-ca"

// DockerEnv makes sure that the cluster has a Docker daemon, and says how to reach it.
// relayArgs are the arguments with which t.Program calls RelayDocker.
func DockerEnv(ctx context.Context, t operation.Target, relayArgs []string) (dockerenv.Endpoint, error) {
	d := &dockerAccess{Endpoint: dockerenv.Endpoint{Profile: t.Name, CertDir: dockerDir(t)}, relayArgs: relayArgs}
	err := t.Change(ctx, func(o *operation.Operation) error {
		d.Operation = o
		return step.Run(ctx, t.UI,
			step.Look("check the cluster", d.check),
			step.Do("issue the certificates", d.issue),
			step.Do("install the daemon", d.install),
			step.Do("choose the route", d.chooseRoute),
			step.Look("try a new daemon", d.try),
		)
	})
	return d.Endpoint, err
}

func dockerDir(t operation.Target) string { return filepath.Join(t.Dirs.Profile(t.Name), "docker") }

type dockerAccess struct {
	*operation.Operation
	Endpoint    dockerenv.Endpoint
	relayArgs   []string
	conn        driver.Conn
	credentials dockerenv.Credentials
	server      pki.Pair
	changed     bool
}

func (d *dockerAccess) check(ctx context.Context) (err error) {
	if len(d.Nodes) > 1 {
		return fault.Usage.New("docker-env builds on one node, and cluster %s has %d", d.Profile.Name, len(d.Nodes)).
			Next("Put an image on the nodes with dozekube image build or dozekube image load.")
	}
	if err := d.RequireAPI(ctx); err != nil {
		return err
	}
	d.conn, err = d.ControlPlane().Conn(ctx)
	return err
}

// address is the node's of IPv4, on which the daemon listens, if it has one.
func (d *dockerAccess) address() string {
	return cmp.Or(d.ControlPlane().Address(layout.IPv4), d.ControlPlane().IP)
}

func (d *dockerAccess) issue(context.Context) (err error) {
	if d.credentials.Authority, err = d.PKI.Authority(dockerAuthority); err != nil {
		return err
	}
	hosts := []string{"localhost", "127.0.0.1", d.address()}
	if d.server, err = d.PKI.Issue("dockerd", pki.Spec{Authority: dockerAuthority, User: "dockerd", Hosts: hosts}); err != nil {
		return err
	}
	if d.credentials.Client, err = d.PKI.Issue("docker", pki.Spec{Authority: dockerAuthority, User: "docker"}); err != nil {
		return err
	}
	return d.credentials.Write(d.Endpoint.CertDir)
}

func (d *dockerAccess) install(ctx context.Context) error {
	parts, err := bundle.Docker(ctx, bundle.Options{Dirs: d.Dirs, UI: d.UI, Offline: d.Offline, Arch: d.ControlPlane().Arch})
	if err != nil {
		return err
	}
	daemon := dockerd.Daemon{Profile: d.Profile, Parts: parts, Authority: d.credentials.Authority, Server: d.server}
	if d.changed, err = daemon.Install(ctx, d.conn); err != nil {
		return fault.Node.Wrap(err, "cannot set up Docker on the node")
	}
	return nil
}

// chooseRoute leaves a process behind only for a node that has no published port and cannot be reached.
func (d *dockerAccess) chooseRoute(ctx context.Context) (err error) {
	switch published := d.Profile.Published[dockerd.Port]; {
	case tunnel.ReachesContainers(ctx, d.Profile):
		d.Endpoint.Address = net.JoinHostPort(d.address(), strconv.Itoa(dockerd.Port))
	case published != 0:
		d.Endpoint.Address = net.JoinHostPort("127.0.0.1", strconv.Itoa(published))
	default:
		if d.Endpoint.Address, err = (relay.Relay{Dir: d.Endpoint.CertDir}).Ensure(d.Dirs, d.Program, d.relayArgs...); err != nil {
			return fault.Node.Wrap(err, "cannot forward a port to Docker on the node").
				Next("It is forwarded in the background, so a key with a passphrase has to be in ssh-agent.")
		}
	}
	return nil
}

// try leaves a daemon alone that has worked before, so that a line in a shell's start-up file wakes nothing.
func (d *dockerAccess) try(ctx context.Context) error {
	if !d.changed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, converge.DefaultTimeout)
	defer cancel()
	if err := d.credentials.Ping(ctx, d.Endpoint.Address); err != nil {
		return fault.Node.Wrap(fmt.Errorf("%w\n%s", err, dockerd.Log(ctx, d.conn)), "Docker on the node does not answer")
	}
	return nil
}

// RelayDocker is the process that DockerEnv may leave behind. It ends with the cluster.
func RelayDocker(ctx context.Context, t operation.Target, listening func(address string)) error {
	return t.Read(func(o *operation.Operation) error {
		if err := o.RequireAPI(ctx); err != nil {
			return err
		}
		l, release, err := relay.Relay{Dir: dockerDir(t)}.Listen()
		if err != nil {
			return err
		}
		defer release()
		listening(l.Addr().String())
		return tunnel.Relay(ctx, o.Session, l, dockerd.Port)
	})
}
