package converge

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
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// onTrial reports whether the components have yet to accept the tuning.
func (c *run) onTrial() bool {
	return c.occasion != Routine && (c.occasion != Creation || !c.Profile.Tuning.Equal(profile.Tuning{}))
}

// passTrial waits for the components that nothing else waits for.
func (c *run) passTrial(ctx context.Context) error {
	if !c.onTrial() {
		return nil
	}
	return c.await(ctx, setup.Units, func(ctx context.Context, _ *kube.Client) error { return c.Each(ctx, c.probeComponents) })
}

func (c *run) probeComponents(ctx context.Context, n *session.Node, conn driver.Conn) error {
	probes, err := setup.Probes(c.Profile, *n.Node)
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
	if p.URL == "" {
		return kube.Retry(ctx, func(ctx context.Context) error {
			return node.Run(ctx, remote.Cmd{Script: "systemctl is-active " + p.Unit + " >&2"})
		})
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
