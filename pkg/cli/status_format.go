package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/host/dockerenv"
)

// nodeFields are what the template of `status --format` sees, once for each node. They are minikube's.
type nodeFields struct {
	Name, Host, Kubelet, APIServer, Kubeconfig string
	Worker                                     bool
	TimeToStop, DockerEnv, PodManEnv           string
}

// statusOptions are the flags of status that come from minikube.
type statusOptions struct {
	format, node, watch string
}

func (o *statusOptions) flags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.format, "format", "f", "", i18n.T("Go template to print for each node, such as {{.Host}}"))
	flags.StringVarP(&o.node, "node", "n", "", i18n.T("Show only this node"))
	flags.StringVarP(&o.watch, "watch", "w", "", i18n.T("Show it again at this interval, until Ctrl-C"))
	flags.Lookup("watch").NoOptDefVal = "1s"
}

// runStatus shows the status once, or over and over.
func (a *app) runStatus(ctx context.Context, o statusOptions, asJSON bool) error {
	if o.format != "" && asJSON {
		return fault.Usage.New("%s and %s cannot be used together", "--format", "--output")
	}
	fill, err := parseFormat[nodeFields](o.format)
	if err != nil {
		return err
	}
	var interval time.Duration
	if o.watch != "" {
		if interval, err = value.ParseDuration(o.watch); err != nil {
			return fault.BadValue.Wrap(err, "%s", "--watch")
		}
	}
	for {
		s, err := status.Of(ctx, a.target(), o.node)
		switch {
		case err != nil && o.watch != "" && ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case asJSON:
			err = a.ui.JSON(s)
		case o.format != "":
			for _, fields := range fieldsOf(s) {
				fmt.Fprint(a.stdout, fill(fields))
			}
		default:
			a.showStatus(s)
		}
		if code := s.ExitCode(); err == nil && code != 0 && o.watch == "" {
			return exitCode(code)
		} else if err != nil || o.watch == "" {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

func fieldsOf(s *status.Status) (all []nodeFields) {
	const irrelevant = "Irrelevant"
	for _, n := range s.Nodes {
		fields := nodeFields{Name: n.Name, Host: string(n.Host), Kubelet: string(n.Kubelet), APIServer: irrelevant, Kubeconfig: irrelevant, Worker: n.Worker}
		if !n.Worker {
			fields.APIServer, fields.Kubeconfig = string(s.APIServer), string(s.Kubeconfig)
		}
		if dockerenv.Active() == n.Name {
			fields.DockerEnv = "in-use"
		}
		all = append(all, fields)
	}
	return all
}
