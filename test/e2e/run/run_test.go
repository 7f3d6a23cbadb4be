package run

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestRunRefusesBeforeItMakesAnything(t *testing.T) {
	h := newHome(t)
	h.Save(map[string]string{"bad.yaml": "apiVersion: dozekube.io/v1\nnodez: 2\n"})
	for line, want := range map[string]string{
		"run":                               "an argument is missing",
		"run true":                          "-- COMMAND",
		"run -- no-such-program":            "cannot run no-such-program",
		"run -p mine -- true":               "takes no --profile",
		"run --kubeconfig mine -- true":     "takes no --kubeconfig",
		"run --spares 11 -- true":           "from 0 to 10",
		"run --spare-lifetime 5 -- true":    "--spare-lifetime",
		"run --spares 1 --ports 81 -- true": "cannot share port",
		"run -f bad.yaml -- true":           "bad.yaml:2",
		"run --spares 1 --isolated=false --driver ssh --ssh-ip-address box.test -- true": "only for the docker and podman",
	} {
		h.Fails(14, strings.Fields(line), want)
	}
	if r := h.Run("run", "--dry-run", "--spares", "1", "--", "false"); r.Code != 0 || !strings.Contains(r.Stderr, "dry run") {
		t.Error(r)
	}
	if left, _ := filepath.Glob(filepath.Join(h.Home, "*", "*")); len(left) > 0 {
		t.Errorf("it wrote %q", left)
	}
}

func greeting(text string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}, data: {text: %s}}\n", text)
}

func TestRunsAndTheirSpares(t *testing.T) {
	h, seen := newHome(t), seen{}
	const usersKubeconfig = "apiVersion: v1\nkind: Config\ncurrent-context: production\n"
	h.Save(map[string]string{
		"kubeconfig":    usersKubeconfig,
		"dozekube.yaml": "apiVersion: dozekube.io/v1\nname: shop\naddons:\n  greeting: {source: ./greeting.yaml}\n",
		"greeting.yaml": greeting("hello"),
	})
	flags := []string{"-f", "dozekube.yaml", "--spares", "1"}
	var label, spare, kept string

	h.Step("a run passes on signals and the exit code, and its cluster goes", func(t *testing.T, h *harness.H) {
		defer harness.StartingTurn(t)()
		run, name := begin(h, `trap 'usr1=30' USR1; trap 'exit $((usr1 + 7))' TERM
			dozekube kubectl get configmap greeting >&2; echo "$DOZEKUBE_PROFILE"
			until [ -n "$usr1" ]; do sleep 0.1; done; touch got-usr1; while :; do sleep 0.1; done`, flags...)
		label = homeLabel(t, name)
		_ = run.Process.Signal(syscall.SIGUSR1)
		harness.Eventually(t, "the first signal", func() error { return os.Remove(filepath.Join(h.Dir, "got-usr1")) })
		_ = run.Process.Signal(syscall.SIGTERM)
		if _ = run.Wait(); run.ProcessState.ExitCode() != 37 {
			t.Errorf("got %s", run.ProcessState)
		}
		waitGone(t, name)
		spare = h.WaitSpares(1)[0]
	})

	h.Step("a spare is listed, and nothing else may use it", func(t *testing.T, h *harness.H) {
		if list := h.Must("profile", "list"); !strings.Contains(list, "Asleep (spare)") {
			t.Error(list)
		}
		h.On(spare).Fails(14, []string{"kubectl", "create", "namespace", "soiled"}, "is a spare")
		h.Fails(14, []string{"profile", spare}, "is a spare")
	})

	h.Step("of two runs at once, one takes the spare", func(t *testing.T, h *harness.H) {
		defer harness.StartingTurn(t)()
		if names := seen.atOnce(t, h, 2, flags...); !slices.Contains(names, spare) {
			t.Errorf("%s is not among %q", spare, names)
		}
	})

	h.Step("a changed addon discards the spare, and --keep keeps the cluster of a failure", func(t *testing.T, h *harness.H) {
		defer harness.StartingTurn(t)()
		spare = h.WaitSpares(1)[0]
		h.Save(map[string]string{"greeting.yaml": greeting("goodbye")})
		r := h.RunInput("piped in\n", runArgs(`cat; dozekube kubectl get configmap greeting -o 'jsonpath={.data.text}'; exit 3`, append(flags, "--keep")...)...)
		told := regexp.MustCompile(`(?s)export KUBECONFIG=\S+.*dozekube delete -p (run-\w+)`).FindStringSubmatch(r.Stderr)
		if r.Code != 3 || r.Stdout != "piped in\ngoodbye" || told == nil {
			t.Fatal(r)
		}
		kept = told[1]
		waitGone(t, spare)
		h.On(kept).Must("kubectl", "get", "configmap", "greeting")
	})

	h.Step("kubeconfig prints a file that works, and start --kubeconfig writes one", func(t *testing.T, h *harness.H) {
		h = h.On(kept)
		h.Save(map[string]string{"printed": h.Must("kubeconfig")})
		h.Must("start", "--kubeconfig", "ci/written")
		h.Must("start")
		for _, file := range []string{"printed", "ci/written"} {
			h.Kubectl("--kubeconfig", file, "get", "configmap", "greeting")
		}
		if status := h.Status(); status.Code != 0 {
			t.Errorf("%+v", status)
		}
	})

	h.Step("a killed run leaks nothing past the next command", func(t *testing.T, h *harness.H) {
		run, name := begin(h, `echo "$DOZEKUBE_PROFILE"; exec sleep 3600`, "-f", "dozekube.yaml", "--spares", "2")
		harness.Eventually(t, "more spares to be begun", func() error {
			if listed := h.Profiles(); len(listed) != 4 {
				return fmt.Errorf("%v", listed)
			}
			return nil
		})
		for _, keeper := range processes(h, name) {
			_ = keeper.Kill()
		}
		_, _ = run.Process.Kill(), run.Wait()
		listed := h.Profiles()
		if err := inEngine(t, "dozekube.io/profile="+name); err != nil || slices.ContainsFunc(listed, func(p harness.Listed) bool { return p.Name == name }) {
			t.Errorf("%v in %v", err, listed)
		}
		if left := processes(h, "3600"); len(left) > 0 {
			t.Errorf("the command runs on: %v", left)
		}
	})

	h.Step("delete --all leaves nothing, not even a spare that is being made", func(t *testing.T, h *harness.H) {
		deleteAll(h, label)
		if text, _ := os.ReadFile(filepath.Join(h.Dir, "ci", "written")); strings.Contains(string(text), kept) {
			t.Error("the context has outlived its cluster")
		}
		if text, _ := os.ReadFile(h.Kubeconfig); string(text) != usersKubeconfig {
			t.Errorf("the user's kubeconfig has become:\n%s", text)
		}
		if saved := h.Must("config", "view"); strings.Contains(saved, "profile") {
			t.Errorf("the current profile has changed: %s", saved)
		}
	})
}
