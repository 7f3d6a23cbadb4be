package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// testdata/released-commands.txt has every command, alias, flag and default of the releases so far.
// The one default that it leaves out is the version of Kubernetes, which follows Kubernetes' own releases.
func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	present := map[string]bool{}
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		present[path] = true
		for _, alias := range cmd.Aliases {
			present[path+" alias "+alias] = true
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			present[path+" --"+f.Name] = true
			present[fmt.Sprintf("%s --%s=%q", path, f.Name, f.DefValue)] = true
			present[fmt.Sprintf("%s -%s is --%s", path, f.Shorthand, f.Name)] = true
		})
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(newRootCmd(newApp(nil, io.Discard, io.Discard)))

	released, err := os.ReadFile("testdata/released-commands.txt")
	if err != nil || len(released) == 0 {
		t.Fatal("no list of released commands", err)
	}
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !present[line] {
			t.Errorf("gone or changed: %s", line)
		}
	}
}
