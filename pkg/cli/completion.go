package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

func newCompletionCmd(a *app) *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:   "completion " + strings.Join(shells, "|"),
		Short: i18n.T("Print a script that completes commands, profiles, addons and settings"),
		Example: "  source <(dozekube completion bash)\n  source <(dozekube completion zsh)\n  dozekube completion fish | source\n" +
			"  dozekube completion powershell | Out-String | Invoke-Expression",
		Args:        exactArgs(1),
		ValidArgs:   shells,
		Annotations: map[string]string{standalone: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return root.GenZshCompletion(a.stdout)
			case "fish":
				return root.GenFishCompletion(a.stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(a.stdout)
			}
			return fault.BadValue.New("%q is not valid", args[0]).Next("Use one of: %s", strings.Join(shells, ", "))
		},
	}
}
