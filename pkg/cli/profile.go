package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/state/config"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

func newProfileCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile [NAME]",
		Short: i18n.T("Print the current profile, or switch dozekube and kubectl to another"),
		Args:  rangeArgs(0, 1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completeProfiles(cmd, args, prefix)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.switchProfile(cmd.Context(), args[0])
			}
			_, err := fmt.Fprintln(a.stdout, a.profileName)
			return err
		},
	}
	cmd.AddCommand(newProfileListCmd(a), newProfileExportCmd(a))
	return cmd
}

func (a *app) switchProfile(ctx context.Context, name string) error {
	a.profileName = name // It is the one that an error is about.
	if runs.Open(a.dirs).IsSpare(name) {
		return isSpare(name)
	}
	p, err := profile.Load(a.dirs, name)
	if name == "default" && fault.Is(err, fault.NoProfile) { // minikube's way back
		return a.switchProfile(ctx, a.defaultProfile())
	}
	if fault.Is(err, fault.NoProfile) {
		if name != a.defaultProfile() {
			names, _ := profile.List(a.dirs)
			if nearest := value.Nearest(name, append(names, "list")); nearest != "" {
				return fault.From(err).Next("Did you mean %s?", nearest)
			}
			return fault.From(err).Next("Create it with: dozekube start")
		}
	} else if err != nil {
		return err
	}
	err = config.Update(ctx, a.dirs, func(s config.Settings) error {
		if s["profile"] = (profile.Value{Text: name}); name == a.defaultProfile() {
			delete(s, "profile")
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.warnIfOverridden("profile")
	var switched bool
	if p != nil && p.Kubeconfig == "" {
		if switched, err = a.env().KubeconfigsOf(p).Use(name, p.ID); err != nil {
			a.ui.Warn("%s", err)
		}
	}
	if switched && err == nil {
		a.ui.Success("dozekube and kubectl now use %s.", name)
	} else {
		a.ui.Success("dozekube now uses %s. kubectl's context is unchanged.", name)
	}
	return nil
}

// profileListing is the output of `profile list -o json`, with minikube's two lists. Fields are only ever added.
type profileListing struct {
	Valid   []profileSummary `json:"valid"`
	Invalid []brokenProfile  `json:"invalid"`
}

type profileSummary struct {
	Name              string
	Status            string
	Active            bool
	Driver            profile.Driver
	KubernetesVersion string
	IP                string
	Nodes             int
	// Spare is set for a cluster that waits for a run to take it, until it Expires.
	Spare   bool      `json:",omitempty"`
	Expires time.Time `json:",omitzero"`
}

type brokenProfile struct {
	Name   string
	Active bool
	// Error is an error ID.
	Error string
	File  string

	cause error
}

func newProfileListCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: i18n.T("List the profiles, without waking any cluster"), Args: noArgs}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listing, err := a.listProfiles(cmd.Context())
		if err != nil {
			return err
		}
		if output.JSON {
			return a.ui.JSON(listing)
		}
		a.showProfiles(listing)
		return nil
	}
	return cmd
}

func (a *app) listProfiles(ctx context.Context) (profileListing, error) {
	listing := profileListing{Invalid: []brokenProfile{}}
	names, err := profile.List(a.dirs)
	if err != nil {
		return listing, err
	}
	var profiles []*profile.Profile
	for _, name := range slices.DeleteFunc(names, a.isGoing) {
		if p, err := profile.Load(a.dirs, name); err == nil {
			profiles = append(profiles, p)
		} else if !fault.Is(err, fault.NoProfile) { // That one was deleted just now.
			listing.Invalid = append(listing.Invalid, brokenProfile{
				Name: name, Active: name == a.profileName, Error: fault.From(err).Kind.ID, File: profile.Path(a.dirs, name), cause: err,
			})
		}
	}
	listing.Valid = make([]profileSummary, len(profiles))
	var asked sync.WaitGroup
	for i, p := range profiles {
		asked.Go(func() {
			listing.Valid[i] = profileSummary{
				Name: p.Name, Status: status.Summary(ctx, a.env(), p), Active: p.Name == a.profileName,
				Driver: p.Driver, KubernetesVersion: p.KubernetesVersion, IP: p.Nodes[0].IP, Nodes: len(p.Nodes),
			}
		})
	}
	asked.Wait()
	listing.Valid = a.withSpares(listing.Valid)
	return listing, ctx.Err()
}

func (a *app) showProfiles(listing profileListing) {
	if len(listing.Valid)+len(listing.Invalid) == 0 {
		a.ui.Info("There are no profiles yet. Create one with: dozekube start")
		return
	}
	mark := map[bool]string{true: "*"}
	var rows [][]string
	for _, p := range listing.Valid {
		if p.Spare {
			p.Status += " (spare)"
		}
		rows = append(rows, []string{p.Name, p.Status, string(p.Driver), p.KubernetesVersion, p.IP, strconv.Itoa(p.Nodes), mark[p.Active]})
	}
	for _, p := range listing.Invalid {
		rows = append(rows, []string{p.Name, "Invalid", "", "", "", "", mark[p.Active]})
	}
	a.ui.Table([]string{i18n.T("PROFILE"), i18n.T("STATUS"), i18n.T("DRIVER"), "KUBERNETES", "IP", i18n.T("NODES"), i18n.T("CURRENT")}, rows)
	for _, p := range listing.Invalid {
		_ = a.eachProfile([]string{p.Name}, func(string) error {
			a.ui.Warn("%s\n%s", p.cause, fault.From(p.cause).Advice())
			return nil
		})
	}
}

func (a *app) completeProfiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	names, _ := profile.List(a.dirs)
	return names, cobra.ShellCompDirectiveNoFileComp
}
