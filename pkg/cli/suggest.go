package cli

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/config"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// homeWide are the commands that do the same whichever profile is chosen.
var homeWide = []string{
	"addons add", "addons lint", "addons new", "addons remove", "cache delete", "cache list", "cache reload", "completion",
	"config get", "config set", "config unset", "config view", "kind", "profile", "profile list", "run", "update-check", "version",
}

const (
	programs = `(?:dozekube )?kubectl\b|dozekube\b`
	// These look at what follows a command's name.
	kubectlVerb = `^ (annotate|apply|create|delete|describe|drain|edit|exec|get|label|logs|patch|rollout|scale|uncordon)\b`
	nextWord    = `^ [a-z][a-z-]*`
	arguments   = `(?m)\A [^-][ -~]*[!-\-/-~]$`
	namesItsOwn = `^( [-%A-Z][!-+\--~]*)* (-p|--profile|--all|--help)\b`
)

// mention is a command in a message.
type mention struct {
	// cmd is nil for kubectl.
	cmd *cobra.Command
	// start and end enclose its name.
	start, end int
}

func mentions(root *cobra.Command, text string) (found []mention) {
	for _, at := range regexp.MustCompile(programs).FindAllStringIndex(text, -1) {
		if text[at[0]:at[1]] == "kubectl" {
			if regexp.MustCompile(kubectlVerb).MatchString(text[at[1]:]) {
				found = append(found, mention{nil, at[0], at[1]})
			}
			continue
		}
		m := mention{root, at[0], at[0] + len("dozekube")}
		for {
			word := regexp.MustCompile(nextWord).FindString(text[m.end:])
			sub := slices.IndexFunc(m.cmd.Commands(), func(c *cobra.Command) bool { return " "+c.Name() == word || c.HasAlias(strings.TrimSpace(word)) })
			if sub < 0 {
				break
			}
			m.cmd, m.end = m.cmd.Commands()[sub], m.end+len(word)
		}
		if !isGroup(m.cmd) {
			found = append(found, m)
		}
	}
	return found
}

// needsProfile is false for a command that says itself what it works on.
func (m mention) needsProfile(text string) bool {
	return !slices.Contains(homeWide, strings.TrimPrefix(m.cmd.CommandPath(), "dozekube ")) && !regexp.MustCompile(namesItsOwn).MatchString(text[m.end:])
}

// flagAt is after the command's name, or after its arguments if they end the line.
func (m mention) flagAt(text string) int {
	if strings.HasSuffix(text[:m.start], ": ") {
		if args := regexp.MustCompile(arguments).FindString(text[m.end:]); !strings.Contains(args, " -- ") {
			return m.end + len(args)
		}
	}
	return m.end
}

// aim is the one place that makes the commands in a message reach the profile in hand
// when they are pasted. It gets the program's own words, without their arguments.
func (a *app) aim(root *cobra.Command, text string) string {
	if !strings.Contains(text, "dozekube ") && !strings.Contains(text, "kubectl ") {
		return text
	}
	name, usual := a.profileName, usualProfile()
	if !a.profileKnown && !root.Flag("profile").Changed {
		name = usual
	}
	if profile.ValidateName(name) != nil {
		return text
	}
	own, context := kubeconfigOf(name)
	for _, m := range slices.Backward(mentions(root, text)) {
		switch {
		case m.cmd == nil && (kubeconfig.Files{}).CurrentContext() != context:
			text = text[:m.end] + kubectlFlags(own, context) + text[m.end:]
		case m.cmd != nil && name != usual && m.needsProfile(text):
			text = text[:m.flagAt(text)] + " -p " + name + text[m.flagAt(text):]
		}
	}
	return text
}

// kubectlFlags lead kubectl to a profile's cluster. They are for a format.
func kubectlFlags(own, context string) string {
	if own != "" {
		return " --kubeconfig " + strings.ReplaceAll(shellescape.Quote(own), "%", "%%") + " --context " + context
	}
	return " --context " + context
}

// usualProfile is the one that dozekube takes when its command line names none.
func usualProfile() string {
	var saved config.Settings
	if dirs, err := home.Locate(); err == nil {
		saved, _ = config.Load(dirs) // The command has reported a damaged file.
	}
	return cmp.Or(os.Getenv(spec.Variable("profile")), minikubeVariable("profile"), saved["profile"].Text, profile.DefaultName)
}

// eachProfile runs do with each profile in hand in turn, and goes on past a failure.
func (a *app) eachProfile(names []string, do func(name string) error) (failures error) {
	defer func(name string) { a.profileName = name }(a.profileName)
	for _, a.profileName = range names {
		err := do(a.profileName)
		if f, ok := errors.AsType[*fault.Error](err); ok {
			_ = f.Next("%s", a.ui.Text(f.Advice())) // It is shown when another profile is in hand.
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
