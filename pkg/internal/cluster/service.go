package cluster

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/host/browser"
	"github.com/dozekube/dozekube/pkg/internal/host/tunnel"
)

// Opening says how to hand a Service or an addon to the user.
type Opening struct {
	HTTPS bool
	// Browse opens the first URL of each Service in a browser.
	Browse bool
	// Ports are the local ports of the first routes. Zero leaves the choice open.
	Ports []int
	// Show, if set, gives the line to print in place of a route's URL.
	Show func(*tunnel.Route) string
}

// The addons that commands of minikube's stand on.
const (
	dashboardAddon    = "dashboard"
	loadBalancerAddon = "load-balancer"
)

// OpenService prints a URL for each port of the Services, and then serves the tunnels, if there are any.
func (t Target) OpenService(ctx context.Context, want tunnel.Selection, how Opening) error {
	return t.openRoutes(ctx, how, func(ctx context.Context, o *operation) ([]*tunnel.Route, error) {
		return tunnel.ToServices(ctx, o.Session, o.catalog.All(), want)
	})
}

// Services lists the Services of a namespace, or of all.
func (t Target) Services(ctx context.Context, namespace string) (all []tunnel.Listing, err error) {
	err = t.read(ctx, func(o *operation) []step {
		return []step{{"list the Services", func(ctx context.Context) (err error) {
			all, err = tunnel.List(ctx, o.Session, o.catalog.All(), namespace)
			return err
		}}}
	})
	return all, err
}

// Tunnel serves the LoadBalancer Services, and what addons have on the web's own ports, until ctx ends.
func (t Target) Tunnel(ctx context.Context, bind netip.Addr) error {
	return t.read(ctx, func(o *operation) []step {
		return []step{{"serve the Services", func(ctx context.Context) error {
			balancers := tunnel.Balancers{Bind: bind, Announce: true}
			for _, a := range o.catalog.All() {
				if !a.Enabled(o.Profile) {
					continue
				}
				balancers.Announce = balancers.Announce && a.Name != loadBalancerAddon
				for _, e := range a.Endpoints {
					if e.Publish == 80 || e.Publish == 443 {
						balancers.Web = append(balancers.Web, e)
					}
				}
			}
			return balancers.Serve(ctx, o.Session)
		}}}
	})
}

// OpenDashboard is OpenAddon for the dashboard, which it first enables if need be.
func (t Target) OpenDashboard(ctx context.Context, how Opening) error {
	var dashboard *addon.Addon
	err := t.read(ctx, func(o *operation) []step {
		return []step{
			{"require the API", o.requireAPI},
			{"enable the addon", func(ctx context.Context) (err error) {
				if dashboard, err = o.catalog.Get(dashboardAddon); err != nil {
					return err
				}
				if state, _ := manager.StateOf(o.catalog, o.Profile, dashboardAddon); state != manager.Enabled {
					_, err = t.ChangeAddons(ctx, manager.Change{Enable: []string{dashboardAddon}}, manager.DefaultTimeout)
				}
				return err
			}},
		}
	})
	if err != nil {
		return err
	}
	return t.OpenAddon(ctx, dashboard, how)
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
	if r.tunnelled, err = tunnel.Listen(r.all, r.Ports...); err != nil {
		return err
	}
	for i, route := range r.all {
		line := route.URL()
		if r.Show != nil {
			line = r.Show(route)
		}
		_, _ = fmt.Fprintln(r.UI.Out, line)
		if r.Browse && (i == 0 || route.Service != r.all[i-1].Service) {
			if err := browser.Open(route.URL()); err != nil {
				r.UI.Warn("cannot open a browser: %s", err)
				r.Browse = false
			}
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
