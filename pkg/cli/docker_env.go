package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
	"github.com/dozekube/dozekube/pkg/internal/host/dockerenv"
)

// relayFlag makes docker-env the process that forwards the daemon's port.
const relayFlag = "relay"

func newDockerEnvCmd(a *app) *cobra.Command {
	var (
		shellName, output     string
		unset, noProxy, relay bool
	)
	cmd := &cobra.Command{
		Use:     "docker-env",
		Short:   i18n.T("Point your Docker client at the cluster, to build images in it"),
		Example: "  eval $(dozekube docker-env)\n  docker build -t app:dev .\n  eval $(dozekube docker-env --unset)",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if relay {
				return a.relayDocker(cmd.Context())
			}
			shell, err := dockerenv.FindShell(shellName)
			if err != nil {
				return fault.BadValue.Wrap(err, "%s", "--shell")
			}
			if err := oneOf("--output", output, "", "text", "json", "yaml"); err != nil {
				return err
			}
			if unset {
				return a.printVariables(dockerenv.Unset(), shell, output, "")
			}
			endpoint, err := access.DockerEnv(cmd.Context(), a.target(), []string{cmd.Name(), "--" + relayFlag, "--profile", a.profileName})
			if err != nil {
				if output == "" && ui.Columns(a.stdout) == 0 {
					fmt.Fprint(a.stdout, shell.Failure(fault.From(err).Kind.Exit))
				}
				return err
			}
			variables := dockerenv.Set(endpoint)
			if host, _, _ := net.SplitHostPort(endpoint.Address); noProxy {
				variables = append(variables, dockerenv.NoProxy(host))
			}
			return a.printVariables(variables, shell, output, shell.Hint(cmd.Root().Name()+" -p "+a.profileName+" "+cmd.Name()))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&shellName, "shell", "", i18n.T("Shell to write for: bash, zsh, fish, tcsh, powershell, cmd or none (default: yours)"))
	flags.BoolVarP(&unset, "unset", "u", false, i18n.T("Point the client back where it was"))
	flags.BoolVar(&noProxy, "no-proxy", false, i18n.T("Also add the daemon's address to NO_PROXY"))
	flags.StringVarP(&output, "output", "o", "", i18n.T("Print text, json or yaml in place of a script"))
	flags.BoolVar(&relay, relayFlag, false, "")
	_ = flags.MarkHidden(relayFlag)
	acceptFlags(cmd, "ssh-host", "ssh-add") // The client gets to the same daemon without them.
	_ = cmd.RegisterFlagCompletionFunc("shell", cobra.FixedCompletions(dockerenv.ShellNames(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// relayDocker prints one line: the address, or why there is none.
func (a *app) relayDocker(ctx context.Context) error {
	say := sync.Once{}
	err := access.RelayDocker(ctx, a.target(), func(address string) { say.Do(func() { fmt.Fprintln(a.stdout, address) }) })
	say.Do(func() { fmt.Fprintln(a.stdout, err) })
	return err
}

func (a *app) printVariables(variables []dockerenv.Variable, shell dockerenv.Shell, output, hint string) error {
	byName := map[string]string{}
	for _, v := range variables {
		byName[v.Name] = v.Value
	}
	switch output {
	case "json":
		return a.ui.JSON(byName)
	case "yaml":
		return a.printYAML(byName)
	case "text":
		shell, _ = dockerenv.FindShell("none")
		hint = ""
	}
	_, err := io.WriteString(a.stdout, shell.Script(variables)+hint)
	return err
}

func (a *app) printYAML(v any) error {
	text, err := yaml.Marshal(v)
	if err == nil {
		_, err = a.stdout.Write(text)
	}
	return err
}
