package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// A change of the profile's tuning is on trial until every component has run with it.
// The profile keeps the tuning that last worked, so a trial outlasts an interrupted command.

// passTrial ends a trial, once the components that nothing else waits for answer too.
func (c *convergence) passTrial(ctx context.Context) error {
	if c.Profile.Fallback == nil {
		return nil
	}
	err := c.await(ctx, setup.Units, func(ctx context.Context, _ *kube.Client) error {
		return c.Each(ctx, c.probeComponents)
	})
	if err != nil {
		return err
	}
	c.Profile.Fallback = nil
	return c.save()
}

func (c *convergence) probeComponents(ctx context.Context, n *session.Node, conn driver.Conn) error {
	probes, err := setup.Probes(c.Profile.Tuning, n.Role)
	for _, p := range probes {
		if err := awaitProbe(ctx, conn, p); err != nil {
			return fault.ControlPlane.Wrap(err, "%s", p.Unit)
		}
	}
	return err
}

func awaitProbe(ctx context.Context, node remote.Runner, p setup.Probe) error {
	// Until a restart is over, the old process could answer.
	if err := setup.AwaitStart(ctx, node, p.Unit); err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return node.Dial(ctx, network, address)
		},
		DisableKeepAlives: true,
		// The request goes through SSH and holds no credentials, and the user may have replaced the certificate.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	return kube.Retry(ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL, nil)
		if err != nil {
			return kube.Permanent(err)
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode >= http.StatusInternalServerError {
			return errors.New(response.Status)
		}
		return nil
	})
}

// rollBackOnFailure makes a step of those that put the tuning to the test.
// If they fail during a trial, the cluster goes back to the tuning that last worked. An upgrade has its own way back.
func (c *convergence) rollBackOnFailure(steps ...step) step {
	return step{"the steps above, with a way back", func(ctx context.Context) error {
		cause := c.run(ctx, steps...)
		if cause == nil || c.Profile.Fallback == nil || c.upgrade || ctx.Err() != nil {
			return cause
		}
		c.Profile.FallBack()
		if err := c.save(); err != nil || fault.Is(cause, fault.PausedByHand) {
			return errors.Join(cause, err)
		}
		c.UI.Warn("the cluster does not start with the new settings, so they are being undone")
		// A short timeout is meant for the change, not for going back.
		back := c.goal
		back.timeout, back.undoing = max(back.timeout, defaultWait), true
		if err := c.converge(ctx, back); err != nil {
			return errors.Join(cause, err)
		}
		return fault.ControlPlane.Wrap(cause, "the change to %s failed and was undone", c.Profile.Name).
			Next("The cluster runs with the settings that it had before. Correct the flags and run the command again.")
	}}
}
