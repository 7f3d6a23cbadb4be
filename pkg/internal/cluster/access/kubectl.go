package access

import (
	"context"
	"os/exec"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Kubectl returns the path of a kubectl of the cluster's own version.
func Kubectl(ctx context.Context, t operation.Target) (string, error) {
	p, err := profile.Load(t.Dirs, t.Name)
	if err != nil {
		return "", err
	}
	return bundle.Kubectl(ctx, bundle.Options{Dirs: t.Dirs, UI: t.UI, Offline: t.Offline, KubernetesVersion: p.KubernetesVersion})
}

// kubectlPatience is how long most calls of kubectl take at most. Those are spared a login to the node.
const kubectlPatience = 300 * time.Millisecond

// RunKubectl ends a kubectl that hangs on a cluster which is paused by hand. Its TLS handshake has had
// no answer, so it has asked for nothing. kubectl reports all other trouble well itself.
func RunKubectl(ctx context.Context, t operation.Target, kubectl *exec.Cmd) error {
	p, err := profile.Load(t.Dirs, t.Name)
	if err != nil {
		return err
	}
	// The user's own key may need a passphrase, which nobody can be asked for once kubectl has the terminal.
	if t.Passphrase != nil && !p.Driver.Can().OwnMachines {
		if err := t.RefuseIfPaused(ctx); fault.Is(err, fault.PausedByHand) {
			return err
		}
		return kubectl.Run()
	}
	if err := kubectl.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(kubectlPatience, func() {
		if err := t.RefuseIfPaused(ctx); fault.Is(err, fault.PausedByHand) {
			cancel(err)
			_ = kubectl.Process.Kill()
		}
	}).Stop()
	err = kubectl.Wait()
	if paused := context.Cause(ctx); err != nil && fault.Is(paused, fault.PausedByHand) {
		return paused
	}
	return err
}
