package access

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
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

	// onePage has Browse open only the very first URL.
	onePage bool
}

// The addons that commands of minikube's stand on.
const (
	dashboardAddon    = "dashboard"
	loadBalancerAddon = "load-balancer"
)

// OpenService prints a URL for each port of the Services, and then serves the tunnels, if there are any.
func OpenService(ctx context.Context, t operation.Target, want tunnel.Selection, how Opening) error {
	return openRoutes(ctx, t, how, func(ctx context.Context, o *operation.Operation) ([]*tunnel.Route, error) {
		return tunnel.ToServices(ctx, o.Session, o.Catalog.All(), want)
	})
}

// Services lists the Services of a namespace, or of all.
func Services(ctx context.Context, t operation.Target, namespace string) (all []tunnel.Listing, err error) {
	err = t.Read(func(o *operation.Operation) (err error) {
		all, err = tunnel.List(ctx, o.Session, o.Catalog.All(), namespace)
		return err
	})
	return all, err
}

// Tunnel serves the LoadBalancer Services, and what addons have on the web's own ports, until ctx ends.
func Tunnel(ctx context.Context, t operation.Target, bind netip.Addr) error {
	return t.Read(func(o *operation.Operation) error {
		balancers := tunnel.Balancers{Bind: bind, Announce: true}
		for _, a := range o.Catalog.All() {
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
	})
}

// OpenDashboard is OpenAddon for the dashboard, which it first enables if need be.
func OpenDashboard(ctx context.Context, t operation.Target, how Opening) error {
	var dashboard *addon.Addon
	err := t.Read(func(o *operation.Operation) (err error) {
		if err := o.RequireAPI(ctx); err != nil {
			return err
		}
		if dashboard, err = o.Catalog.Get(dashboardAddon); err != nil {
			return err
		}
		if state, _ := manager.StateOf(o.Catalog, o.Profile, dashboardAddon); state != manager.Enabled {
			_, err = addons.Change(ctx, t, manager.Change{Enable: []string{dashboardAddon}}, manager.DefaultTimeout)
		}
		return err
	})
	if err != nil {
		return err
	}
	return OpenAddon(ctx, t, dashboard, how)
}

// OpenAddon is OpenService for an addon's endpoints, or for the Services of an added addon that names none.
func OpenAddon(ctx context.Context, t operation.Target, a *addon.Addon, how Opening) error {
	if len(a.Endpoints) == 0 && a.BuiltIn {
		return fault.NoEndpoint.New("%s has nothing to open", a.Name)
	}
	how.onePage = true
	return openRoutes(ctx, t, how, func(ctx context.Context, o *operation.Operation) ([]*tunnel.Route, error) {
		if !a.Enabled(o.Profile) {
			return nil, fault.NoEndpoint.New("%s is not enabled", a.Name).Next("First run: dozekube addons enable %s", a.Name)
		}
		if len(a.Endpoints) == 0 {
			return tunnel.ToServicesOf(ctx, o.Session, a)
		}
		return tunnel.ToAddon(ctx, o.Session, a)
	})
}

func openRoutes(ctx context.Context, t operation.Target, how Opening, find func(context.Context, *operation.Operation) ([]*tunnel.Route, error)) error {
	r := &routes{Opening: how}
	defer r.tidy()
	return t.Read(func(o *operation.Operation) error {
		r.Operation = o
		return step.Run(ctx, t.UI,
			step.Look("find the routes", func(ctx context.Context) (err error) {
				r.all, err = find(ctx, o)
				return err
			}),
			step.Do("listen and show the URLs", r.show),
			step.Do("serve the tunnels", r.serve),
		)
	})
}

type routes struct {
	*operation.Operation
	Opening
	all       []*tunnel.Route
	tunnelled bool
	// removers take away the pages through which a browser was opened.
	removers []func()
}

func (r *routes) tidy() {
	for _, remove := range r.removers {
		remove()
	}
}

func (r *routes) browse(route *tunnel.Route) error {
	if !route.SignsIn() {
		return browser.Open(route.URL())
	}
	remove, err := browser.OpenSecret(route.URL())
	if err == nil {
		r.removers = append(r.removers, remove)
	}
	return err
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
		if r.Browse && (i == 0 || !r.onePage && route.Service != r.all[i-1].Service) {
			if err := r.browse(route); err != nil {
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
	if slices.ContainsFunc(r.all, (*tunnel.Route).SignsIn) {
		r.UI.Info("Whoever has this URL is signed in, so keep it to yourself.")
	}
	r.UI.Info("The tunnel stays open until you press Ctrl-C.")
	return tunnel.Run(ctx, r.Session, r.all)
}
