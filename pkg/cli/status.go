package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
)

func newStatusCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: i18n.T("Show the cluster's state, without waking it"),
		Long: i18n.T("Show the cluster's state, without waking it. The exit code is 0 if kubectl will get an answer, even from an auto-paused cluster, " +
			"2 if the cluster is paused by hand or its API is down, 4 if the kubeconfig is stale, and 7 if it is stopped."),
		Args: noArgs,
	}
	output := outputFlag(cmd)
	var opts statusOptions
	opts.flags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.runStatus(cmd.Context(), opts, output.JSON) }
	return cmd
}

// showStatus keeps minikube's labels and states, which scripts look for, in English.
func (a *app) showStatus(s *status.Status) {
	rows := [][2]string{
		{"host", string(s.Host)}, {"kubelet", string(s.Kubelet)}, {"apiserver", string(s.APIServer)}, {"kubeconfig", string(s.Kubeconfig)},
	}
	if s.Kubelet != status.Stopped || s.AutoPause.Enabled {
		rows = append(rows, autoPauseRows(s.AutoPause)...)
	}
	if a.ui.Verbose {
		for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
			rows = append(rows, addonRows(name, s.Addons[name])...)
		}
	}
	for _, n := range s.Nodes[1:] {
		rows = append(rows, [2]string{n.Name, fmt.Sprintf("%s, kubelet %s", n.Host, n.Kubelet)})
	}
	for _, port := range s.Ports {
		rows = append(rows, [2]string{"port", port.String()})
	}
	var width int
	for _, row := range rows {
		width = max(width, runewidth.StringWidth(row[0]+":"))
	}
	fmt.Fprintln(a.stdout, s.Name)
	for _, row := range rows {
		fmt.Fprintln(a.stdout, runewidth.FillRight(row[0]+":", width), row[1])
	}

	for _, n := range s.Nodes {
		if n.Error != "" {
			a.ui.Warn("%s: %s", n.Name, n.Error)
		}
	}
	for _, warning := range s.Warnings {
		a.ui.Warn("%s", warning)
	}
	switch {
	case s.AutoPause.Held:
		a.ui.Info("Resume the cluster with: dozekube unpause")
	case s.ExitCode() != 0 || s.HasNodeDown():
		a.ui.Info("Start or repair the cluster with: dozekube start")
	case !sleepstate.Hint(s.AutoPause).IsZero():
		a.ui.Info("%s", sleepstate.Hint(s.AutoPause))
	case len(s.AutoPause.FrozenPods) > 0:
		a.ui.Info("To keep a pod running during a sleep, run for example: %s", s.AutoPause.FrozenPods[0].Exempt)
	}
}

func autoPauseRows(s sleepstate.Status) [][2]string {
	var state string
	switch {
	case s.Held:
		state = i18n.T("paused by hand")
	case !s.Enabled:
		state = i18n.T("off")
	case s.State == sleepstate.Paused:
		state = i18n.T("asleep until the next call")
	case s.PausesIn != "":
		state = i18n.T("awake, sleeps in %s", s.PausesIn)
	default:
		state = i18n.T("awake")
	}
	rows := [][2]string{{sleepstate.Addon, state}}
	if !s.Enabled {
		return rows
	}
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, [2]string{"  " + label, text})
		}
	}
	add("interval", s.Interval)
	add("scope", string(s.Scope))
	add(i18n.T("kept awake by"), strings.Join(s.KeptAwakeBy, ", "))
	var programs []string
	for _, program := range s.HostPrograms {
		programs = append(programs, fmt.Sprintf("%s (pid %d)", program.Name, program.PID))
	}
	add(i18n.T("connected"), strings.Join(programs, ", "))
	for _, pod := range s.FrozenPods {
		if s.Scope == sleepstate.ScopeAll {
			add(i18n.T("frozen"), i18n.T("all pods"))
			break
		}
		add(i18n.T("frozen"), pod.Name+" ("+pod.Reason.Translated()+")")
	}
	add(i18n.T("last woken by"), s.LastWokenBy)
	add(i18n.T("wakes"), fmt.Sprint(s.Wakes))
	add(i18n.T("time asleep"), s.PausedTotal)
	add(i18n.T("memory"), memoryText(s))
	return rows
}

// addonRows gives each node a line if the addon reports from several.
func addonRows(name string, report json.RawMessage) [][2]string {
	var spread struct{ Nodes map[string]json.RawMessage }
	if json.Unmarshal(report, &spread) != nil || len(spread.Nodes) == 0 {
		return [][2]string{{name, summarize(report)}}
	}
	var rows [][2]string
	for _, node := range slices.Sorted(maps.Keys(spread.Nodes)) {
		rows = append(rows, [2]string{name + " (" + node + ")", summarize(spread.Nodes[node])})
	}
	return rows
}

// summarize puts an addon's report on one line.
func summarize(report json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(report, &fields) != nil {
		return string(report)
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		parts = append(parts, name+" "+strings.Trim(string(fields[name]), `"`))
	}
	return strings.Join(parts, ", ")
}
