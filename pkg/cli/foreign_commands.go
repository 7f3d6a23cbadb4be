package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

var (
	plainOutput  = foreignFlags{names: "output/o", harmless: "text", instead: i18n.Mark("After it, run: dozekube status -o json")}
	showInstead  = i18n.Mark("See all about an addon with: dozekube addons show NAME")
	pauseInstead = i18n.Mark("Freeze the control plane with dozekube pause, and all pods too with -A.")
)

// foreignCommandFlags holds the foreignFlags of the commands other than start.
var foreignCommandFlags = map[string][]foreignFlags{
	"addons configure": {{names: "config-file", instead: i18n.Mark("Give the settings with --set or --file.")}},
	"addons enable": {
		{names: "force refresh", isSwitch: true},
		{names: "registries", instead: i18n.Mark("Give each image's full name with --images.")},
	},
	"addons images": {{names: "output/o", harmless: "table", instead: showInstead}},
	"addons list":   {{names: "docs/d", isSwitch: true, harmless: "false", instead: showInstead}},
	"addons open":   {{names: "interval wait"}, {names: "format", instead: i18n.Mark("Use dozekube service NAME --format.")}},
	"config view":   {{names: "format", instead: i18n.Mark("Read one value with: dozekube config get KEY")}},
	"delete":        {plainOutput},
	"logs": {{
		names: "audit last-start-only problems", isSwitch: true, harmless: "false",
		instead: i18n.Mark("Look for trouble with dozekube doctor, and see a command's steps with --verbose."),
	}},
	"mount": {
		{names: "9p-version ip msize port type"},
		{names: "kill", isSwitch: true, harmless: "false", instead: i18n.Mark("End a mount with Ctrl-C, or with kill and its process ID.")},
	},
	"node add": {
		{names: "control-plane", isSwitch: true, harmless: "false", instead: i18n.Mark("A cluster has one control-plane node. Add workers with --nodes.")},
	},
	"pause":        {plainOutput, {names: "namespaces/n", harmless: "kube-system", instead: pauseInstead}},
	"profile list": {{names: "detailed/d light/l", isSwitch: true}},
	"service":      {{names: "interval"}},
	"ssh":          {{names: "native-ssh", isSwitch: true}},
	"status":       {{names: "layout/l", harmless: "nodes", instead: i18n.Mark("Read the fields of: dozekube status -o json")}},
	"stop": {
		plainOutput,
		{names: "schedule", harmless: "0s", instead: i18n.Mark("Let the cluster sleep when it is idle: dozekube start --auto-pause")},
	},
	"unpause": {plainOutput, {names: "namespaces/n"}},
	"version": {{names: "components", isSwitch: true, harmless: "false", instead: i18n.Mark("See the nodes' versions with: kubectl get nodes -o wide")}},
}

// addForeignCommandFlags has each command judge those that were typed, before it looks at its arguments.
func (a *app) addForeignCommandFlags(root *cobra.Command) {
	for path, table := range foreignCommandFlags {
		cmd, _, _ := root.Find(strings.Fields(path))
		addForeignFlags(cmd.Flags(), table)
		checkArgs := cmd.Args
		if checkArgs == nil {
			checkArgs = cobra.ArbitraryArgs
		}
		cmd.Args = func(cmd *cobra.Command, args []string) (refusal error) {
			cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
				switch rule, ok := f.Annotations[foreignFlag]; {
				case !ok || !f.Changed:
				case rule[0] == "":
					a.ui.Info("%s", noEffect("--"+f.Name))
				case !strings.EqualFold(f.Value.String(), rule[1]):
					refusal = unsupported("--"+f.Name, rule[0])
				}
			})
			return cmp.Or(refusal, checkArgs(cmd, args))
		}
	}
}
