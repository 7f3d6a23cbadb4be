package kind

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	realcmd "sigs.k8s.io/kind/pkg/cmd"
	realkind "sigs.k8s.io/kind/pkg/cmd/kind"
	"sigs.k8s.io/kind/pkg/log"
)

// help maps each command that does something to the flags that its help shows, and "kind" to the global ones.
func help(root *cobra.Command) map[string][]*pflag.Flag {
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	all := map[string][]*pflag.Flag{}
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if cmd.Name() != "completion" && cmd.HasSubCommands() {
			for _, sub := range cmd.Commands() {
				walk(sub)
			}
			if cmd != root {
				return
			}
		}
		all[cmd.CommandPath()] = nil
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && cmd.Name() != "node-image" { // That command is refused, whatever its flags.
				all[cmd.CommandPath()] = append(all[cmd.CommandPath()], f)
			}
		})
	}
	walk(root)
	return all
}

func theRealKind() *cobra.Command { return realkind.NewCommand(log.NoopLogger{}, realcmd.IOStreams{}) }

func spell(flags []*pflag.Flag, how func(*pflag.Flag) string) (words []string) {
	for _, f := range flags {
		words = append(words, how(f))
	}
	slices.Sort(words)
	return words
}

func TestEveryCommandAndFlagIsTheRealKinds(t *testing.T) {
	peer := theRealKind()
	if peer.Version != release {
		t.Errorf("the types are those of kind %s, and version says %s", peer.Version, release)
	}
	ours, theirs := help(NewCommand(nil)), help(peer)
	if got, want := slices.Sorted(maps.Keys(ours)), slices.Sorted(maps.Keys(theirs)); !slices.Equal(got, want) {
		t.Errorf("the commands are %q, want %q", got, want)
	}
	whole := func(f *pflag.Flag) string {
		return f.Name + "/" + f.Shorthand + " " + f.Value.Type() + "=" + f.Value.String()
	}
	for command, flags := range theirs {
		if got, want := spell(ours[command], whole), spell(flags, whole); !slices.Equal(got, want) {
			t.Errorf("%s has %q, want %q", command, got, want)
		}
	}
}

func TestTheManualsTableHasAllOfKindsHelp(t *testing.T) {
	page, err := os.ReadFile("../../../site/content/kind.md")
	if err != nil {
		t.Fatal(err)
	}
	theirs := help(theRealKind())
	for _, row := range regexp.MustCompile("(?m)^\\| `(kind[a-z -]*?)(?: [A-Z\\[][^`]*)?` \\|([^|]*)\\|").FindAllStringSubmatch(string(page), -1) {
		flags, known := theirs[row[1]]
		got := slices.Sorted(slices.Values(regexp.MustCompile(`--[a-z-]+`).FindAllString(row[2], -1)))
		if want := spell(flags, func(f *pflag.Flag) string { return "--" + f.Name }); !known || !slices.Equal(got, want) {
			t.Errorf("the row of %s has %q, want %q", row[1], got, want)
		}
		delete(theirs, row[1])
	}
	if len(theirs) > 0 {
		t.Errorf("the table lacks %s", strings.Join(slices.Sorted(maps.Keys(theirs)), ", "))
	}
}
