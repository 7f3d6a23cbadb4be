package cli

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// emptyHome points the program at a scratch home and kubeconfig, with none of the caller's settings.
func emptyHome(t *testing.T) string {
	for _, assignment := range os.Environ() {
		if name, _, _ := strings.Cut(assignment, "="); strings.HasPrefix(name, "DOZEKUBE_") || strings.HasPrefix(name, "MINIKUBE_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	dir := t.TempDir()
	t.Setenv("DOZEKUBE_HOME", dir)
	t.Setenv("DOZEKUBE_CACHE", filepath.Join(dir, "cache"))
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	return dir
}

// wantRun runs a command line, which must exit with code and say text: on
// standard output or error if it succeeds, and on standard error alone if it fails.
func wantRun(t *testing.T, line string, code int, text string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	got := newApp(strings.NewReader(""), &stdout, &stderr).run(t.Context(), strings.Fields(line))
	said := stdout.String() + stderr.String()
	if got != code || !strings.Contains(said, text) || code != 0 && stdout.Len() > 0 {
		t.Errorf("%s: exit %d, want %d and %q\n%s", line, got, code, text, said)
	}
}

func TestMistakesExit14WithAWayOn(t *testing.T) {
	dir := emptyHome(t)
	for line, want := range map[string]string{
		"sttart":                   "Error [USAGE]: unknown command \"sttart\"\nDid you mean dozekube start?",
		"sttart --cpus 2":          "Did you mean dozekube start?",
		"sttart --help":            "Did you mean dozekube start?",
		"help sttart":              "Did you mean dozekube start?",
		"addons enabel x":          "Did you mean dozekube addons enable?",
		"enable x":                 "Did you mean dozekube addons enable?",
		"config zzz":               "Use one of: get, set, unset, view",
		"start --memry=1":          "Did you mean --memory?",
		"start -cpus 2":            "Did you mean --cpus?",
		"start --cpus":             "--cpus needs a value",
		"start --isolated=maybe":   `--isolated: "maybe" is neither`,
		"start ---x":               "bad flag syntax",
		"status -o yaml":           "Use one of: text, json",
		"status password=hunter2":  `unexpected argument "password=..."`,
		"config set cpus":          "Usage: dozekube config set KEY VALUE",
		"config set memroy 2g":     "Did you mean memory?",
		"config set cpus -1":       "is negative",
		"config set memory 4":      "add a unit",
		"config set driver kvm":    "Use one of: docker, podman, ssh",
		"config set ssh-port 0":    "not a port",
		"config set addons zzz":    `"zzz"`,
		"config get zzz":           "unknown key",
		"config unset zzz":         "unknown key",
		"completion csh":           "Use one of: bash",
		"tunnel --bind-address x":  "--bind-address",
		"dashboard --port 70000":   "--port",
		"docker-env --shell ksh":   "Use one of: bash",
		"mount src":                "./src:/src",
		"stop --schedule 5m":       "--auto-pause",
		"pause -n shop":            "-A",
		"node add --control-plane": "one control-plane node",
		"config defaults driver":   "start --help",
		"logs -f --file x":         "cannot be used together",
		"mount --kill":             "Ctrl-C",
		"status -f {{.Hots}}":      "{{.Host}}",
		"status -f x -o json":      "cannot be used together",
		"service a --format {{":    "--format",
		"service a --all":          "unexpected argument",
		"cache delete a:1":         "not in the cache",
		"podman-env":               "dozekube image build",
	} {
		wantRun(t, line, 14, want)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("wrote %v", left)
	}
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryCommandChecksTheProfileNameFirst(t *testing.T) {
	dir := emptyHome(t)
	eachCommand(newRootCmd(newApp(nil, nil, nil)), func(cmd *cobra.Command) {
		line := strings.TrimPrefix(cmd.CommandPath(), "dozekube")
		heading := "Usage: "
		if line == " kind" { // Its help has kind's form.
			heading = "Usage:\n  "
		}
		wantRun(t, line+" --help", 0, heading+cmd.CommandPath())
		if _, skips := cmd.Annotations[standalone]; skips {
			return
		}
		var args []string
		for cmd.ValidateArgs(args) != nil && len(args) < 3 {
			args = append(args, "x")
		}
		wantRun(t, line+" -p ../x "+strings.Join(args, " "), 14, "BAD_PROFILE_NAME")
	})
	for _, line := range []string{"profile ../x", "config set profile ../x"} {
		wantRun(t, line, 14, "BAD_PROFILE_NAME")
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("wrote %v", left)
	}
}

func TestEveryStartFlagCanBeSaved(t *testing.T) {
	a := newApp(nil, nil, nil)
	start, _, _ := newRootCmd(a).Find([]string{"start"})
	flags := []string{"v"}
	for _, set := range []*pflag.FlagSet{start.LocalFlags(), start.InheritedFlags()} {
		set.VisitAll(func(f *pflag.Flag) {
			if !slices.Contains([]string{"help", fileFlag, dryRunFlag, "from-snapshot", kubeconfigFlag, contextNameFlag, nodePrefixFlag, apiHostPortFlag}, f.Name) && !f.Hidden {
				flags = append(flags, f.Name)
			}
		})
	}
	slices.Sort(flags)
	if keys := slices.Sorted(maps.Keys(a.configParsers())); !slices.Equal(keys, flags) {
		t.Errorf("config takes %v\nstart takes  %v", keys, flags)
	}
}

// resolvedStart is the start command once its flags are parsed and the settings loaded.
func resolvedStart(t *testing.T, args ...string) (*app, *cobra.Command) {
	t.Helper()
	a := newApp(nil, nil, nil)
	start, _, _ := newRootCmd(a).Find([]string{"start"})
	if err := start.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	if err := a.resolveGlobals(start); err != nil {
		t.Fatal(err)
	}
	return a, start
}

func TestSettingOrder(t *testing.T) {
	emptyHome(t)
	want := func(nodes int, source spec.Source, args ...string) {
		t.Helper()
		a, start := resolvedStart(t, args...)
		if got, from, err := parseSetting(a, start, "nodes", value.ParseInt); got != nodes || from != source || err != nil {
			t.Errorf("got %d from %d, %v; want %d from %d", got, from, err, nodes, source)
		}
	}
	want(1, spec.FromDefault)
	wantRun(t, "config set nodes 2", 0, "now 2")
	want(2, spec.FromConfig)
	t.Setenv("DOZEKUBE_NODES", "")
	want(2, spec.FromConfig)
	t.Setenv("DOZEKUBE_NODES", "3")
	want(3, spec.FromVariable)
	want(4, spec.FromFlag, "--nodes=4")
	wantRun(t, "config set nodes 5", 0, "DOZEKUBE_NODES is set")

	t.Setenv("DOZEKUBE_NODES", "many")
	wantRun(t, "start", 14, `DOZEKUBE_NODES: "many"`)
	t.Setenv("DOZEKUBE_OFFLINE", "yes")
	if a, _ := resolvedStart(t); !a.offline {
		t.Error("the variable did not turn offline on")
	}
	if a, _ := resolvedStart(t, "--offline=no"); a.offline {
		t.Error("the flag did not turn offline off")
	}
}

func TestSavedPathsHoldInAnyFolder(t *testing.T) {
	dir := filepath.Join(emptyHome(t), "a,b")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	wantRun(t, "config set mount-string .:/src", 0, "")
	t.Chdir("..")
	a, start := resolvedStart(t)
	if got, _ := a.settingList(start, "mount-string"); !slices.Equal(got, []string{dir + ":/src"}) {
		t.Errorf("got %q", got)
	}
}

func TestConfigCommands(t *testing.T) {
	path := filepath.Join(emptyHome(t), "config.json")
	wantRun(t, "config get memory", 1, "NOT_SET")
	wantRun(t, "config set memory 4g", 0, "")
	wantRun(t, "config set profile other", 0, "")
	wantRun(t, "config get memory", 0, "4g\n")
	wantRun(t, "config view", 0, "- memory: 4g\n- profile: other\n")
	wantRun(t, "profile", 0, "other\n")
	wantRun(t, "profile missing", 85, "dozekube start -p missing")
	wantRun(t, "profile default", 0, "")
	wantRun(t, "config unset memory", 0, "")
	wantRun(t, "config view -o json", 0, "{}")

	write := func(content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(`{"Version": 1, "Settings": {"profile": "Bad", "cpu": 2}}`)
	wantRun(t, "profile", 14, "config profile")
	wantRun(t, "config unset profile", 0, "")
	wantRun(t, "profile", 0, `config.json: unknown key "cpu"`)
	write(`{"Version": 2}`)
	wantRun(t, "config set cpus 2", 38, "NEWER_FORMAT")
	write(`{"Version"`)
	wantRun(t, "profile", 38, path)
	wantRun(t, "version", 0, "dozekube version: ")
	wantRun(t, "completion bash", 0, "__complete")
}

func TestJSONIsAlwaysEnglish(t *testing.T) {
	emptyHome(t)
	catalog := `{"messages": {"Flags:": "FLAGS", "profile %q does not exist": "NO %q"}}`
	i18n.Select(fstest.MapFS{"xx.json": {Data: []byte(catalog)}}, func(string) string { return "xx" })
	t.Cleanup(i18n.UseEnglish)
	wantRun(t, "status --help", 0, "FLAGS")
	wantRun(t, "status", 85, `[NO_PROFILE]: NO "dozekube"`)
	wantRun(t, "status -o json", 85, "does not exist")
}
