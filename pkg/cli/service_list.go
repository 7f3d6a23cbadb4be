package cli

import (
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
	"github.com/dozekube/dozekube/pkg/internal/host/tunnel"
)

// listedService is an entry of `service list -o json`, with minikube's fields.
type listedService struct {
	Namespace, Name string
	URLs, PortNames []string
}

func newServiceListCmd(a *app, format *urlFormat) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: i18n.T("List the Services, with the URLs that need no tunnel"), Args: noArgs}
	namespace := cmd.Flags().StringP("namespace", "n", "", i18n.T("List only this namespace"))
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		show, err := format.parse()
		if err != nil {
			return err
		}
		listings, err := access.Services(cmd.Context(), a.target(), *namespace)
		if err != nil {
			return err
		}
		services := []listedService{}
		var rows [][]string
		for _, listing := range listings {
			service := listedService{listing.Namespace, listing.Name, []string{}, []string{}}
			for _, route := range listing.Routes {
				port, url := strings.TrimPrefix(fmt.Sprintf("%s/%d", route.Name, route.Port), "/"), ""
				if route.Local != "" {
					url = show(route)
					service.URLs, service.PortNames = append(service.URLs, url), append(service.PortNames, port)
				}
				rows = append(rows, []string{listing.Namespace, listing.Name, port, url})
			}
			if len(listing.Routes) == 0 {
				rows = append(rows, []string{listing.Namespace, listing.Name, "No node port"})
			}
			services = append(services, service)
		}
		if output.JSON {
			return a.ui.JSON(services)
		}
		a.ui.Table([]string{"NAMESPACE", "NAME", "TARGET PORT", "URL"}, rows) // Scripts know these from minikube.
		return nil
	}
	return cmd
}

// urlFormat is the value of --format.
type urlFormat string

// urlFields are what a urlFormat sees.
type urlFields struct{ IP, Port, Name string }

func (f urlFormat) parse() (func(*tunnel.Route) string, error) {
	if f == "" {
		return (*tunnel.Route).URL, nil
	}
	fill, err := parseFormat[urlFields](string(f))
	return func(r *tunnel.Route) string {
		ip, port, _ := net.SplitHostPort(r.Local)
		return fill(urlFields{ip, port, r.Name})
	}, err
}
