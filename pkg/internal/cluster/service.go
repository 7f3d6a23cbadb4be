package cluster

import (
	"context"
	"fmt"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/host/browser"
	"github.com/dozekube/dozekube/pkg/internal/host/tunnel"
)

// Opening says how to hand a Service or an addon to the user.
type Opening struct {
	HTTPS bool
	// Browse opens the first URL in a browser.
	Browse bool
}

// OpenService prints a URL for each port of a Service, and then serves the tunnels, if there are any.
func (t Target) OpenService(ctx context.Context, namespace, name string, how Opening) error {
	return t.openRoutes(ctx, how, func(ctx context.Context, o *operation) ([]*tunnel.Route, error) {
		return tunnel.ToService(ctx, o.Session, o.catalog.All(), namespace, name)
	})
}

// OpenAddon is OpenService for an addon's endpoints.
func (t Target) OpenAddon(ctx context.Context, a *addon.Addon, how Opening) error {
	if len(a.Endpoints) == 0 {
		return fault.NoEndpoint.New("%s has nothing to open", a.Name)
	}
	return t.openRoutes(ctx, how, func(ctx context.Context, o *operation) ([]*tunnel.Route, error) {
		if !a.Enabled(o.Profile) {
			return nil, fault.NoEndpoint.New("%s is not enabled", a.Name).Next("First run: dozekube addons enable %s", a.Name)
		}
		return tunnel.ToAddon(ctx, o.Session, a)
	})
}

func (t Target) openRoutes(ctx context.Context, how Opening, find func(context.Context, *operation) ([]*tunnel.Route, error)) error {
	r := &routes{Opening: how}
	return t.read(ctx, func(o *operation) []step {
		r.operation = o
		return []step{
			{"find the routes", func(ctx context.Context) (err error) {
				r.all, err = find(ctx, o)
				return err
			}},
			{"listen and show the URLs", r.show},
			{"serve the tunnels", r.serve},
		}
	})
}

type routes struct {
	*operation
	Opening
	all       []*tunnel.Route
	tunnelled bool
}

func (r *routes) show(context.Context) (err error) {
	if r.HTTPS {
		r.all = tunnel.Secure(r.all)
	}
	if r.tunnelled, err = tunnel.Listen(r.all); err != nil {
		return err
	}
	for _, route := range r.all {
		_, _ = fmt.Fprintln(r.UI.Out, route.URL())
	}
	if r.Browse {
		if err := browser.Open(r.all[0].URL()); err != nil {
			r.UI.Warn("cannot open a browser: %s", err)
		}
	}
	return nil
}

func (r *routes) serve(ctx context.Context) error {
	if !r.tunnelled {
		return nil
	}
	r.UI.Info("The tunnel stays open until you press Ctrl-C.")
	return tunnel.Run(ctx, r.Session, r.all)
}
