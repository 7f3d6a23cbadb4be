package clusterfile

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestTheClusterFollowsItsFile(t *testing.T) {
	t.Parallel()
	h := newProject(t)
	write(h, file, header+`mounts: [./src:/src]
extraConfig: [kubelet.max-pods=50, etcd.log-level=info, etcd.initial-cluster-token: {fromEnv: ETCD_TOKEN}]
autoPauseInterval: 1h
addons:
  notes:
    source: notes
    settings: {colour: 007, token: {fromEnv: NOTES_TOKEN}}
`)
	h.Env = append(h.Env, "ETCD_TOKEN=flag-from-outside")
	h.Start("-f", file)

	h.Step("it is what the file says", func(_ *testing.T, h *harness.H) {
		want(h, notes(h), "007 small v1")
		want(h, token(h), secret)
		want(h, podCapacity(h), "50")
		want(h, h.SSH("cat /src/hello"), "from the project")
		want(h, h.Status().AutoPause.Interval, "1h0m0s")
		want(h, plan(h, "-f", file), "")
	})
	h.Step("the logs hide what came by reference, also where a component repeats it", func(_ *testing.T, h *harness.H) {
		has(h, h.SSH("journalctl -u etcd"), "flag-from-outside")
		has(h, h.Must("logs", "-n", "1000"), "kubelet.max-pods=50", "initial-cluster-token", "!from-outside")
	})
	h.Step("the export describes the same cluster, here and in another home", func(t *testing.T, h *harness.H) {
		h.Must("profile", "export", "-f", "project/exported.yaml")
		has(h, read(h, "project/exported.yaml"), "- ./src:/src\n", "source: ./notes\n", "fromEnv: NOTES_TOKEN\n", "fromEnv: ETCD_TOKEN\n", "!from-outside", "!"+h.Dir)
		h.Fails(14, []string{"profile", "export", "-f", file}, "exists")
		want(h, plan(h, "-f", "project/exported.yaml"), "")
		other := harness.New(t)
		other.Env = h.Env
		want(other, plan(other, "-f", filepath.Join(h.Dir, "project/exported.yaml")), plan(other, "-f", filepath.Join(h.Dir, file), "--isolated"))
	})
	h.Step("what cannot change is refused", func(_ *testing.T, h *harness.H) {
		write(h, "project/other.yaml", header+"dnsDomain: other.test\n")
		h.Fails(14, []string{"start", "-f", "project/other.yaml"}, "other.yaml:2: dnsDomain cannot change")
	})
	h.Step("what changes is applied, and what is dropped is taken back", func(_ *testing.T, h *harness.H) {
		h.Must("addons", "configure", "notes", "--set", "size=large")
		h.Must("addons", "enable", "registry-mirror", "--set", "mirror=http://127.0.0.1:1")
		write(h, "project/token", "second-secret\r\n")
		write(h, file, header+"addons:\n  notes: {source: ./notes, settings: {token: {fromFile: token}}}\n")
		const manifest = "project/notes/manifests/notes.yaml.tmpl"
		write(h, manifest, strings.Replace(read(h, manifest), "%s v1", "%s v2", 1))
		has(h, plan(h, "-f", file), "extraConfig kubelet.max-pods=50, etcd.log-level=info, etcd.initial-cluster-token=******** -\n", "addons.auto-pause enabled disabled\n", "addons.notes.settings.colour 007 -\n",
			"addons.notes.settings.token ******** ********\n", "addons.notes.source", "!size", "!registry-mirror", "src:/src -\n")
		want(h, notes(h), "007 large v1")

		h.Start("-f", file)
		want(h, notes(h), "grey large v2")
		want(h, token(h), "second-secret")
		harness.Eventually(h.T, "the default number of pods", func() error {
			if got := podCapacity(h); got != "250" {
				return fmt.Errorf("it is %s", got)
			}
			return nil
		})
		if h.Status().AutoPause.Enabled {
			h.T.Fatal("auto-pause is still on")
		}
	})
	h.Step("a dropped addon goes, and one that was enabled by hand stays", func(_ *testing.T, h *harness.H) {
		write(h, file, header)
		h.Start("-f", file)
		want(h, notes(h), "")
		has(h, h.Must("profile", "export"), "  registry-mirror:\n    settings:\n", "  notes:\n    enabled: false\n")
	})
}

func TestFlagsThenVariablesThenTheFileThenDefaults(t *testing.T) {
	t.Parallel()
	h := newProject(t)
	h.Env = append(h.Env, "DOZEKUBE_PROFILE=", "DOZEKUBE_NODES=3", "DOZEKUBE_MEMORY=2g")
	h.Must("config", "set", "cpus", "1")
	h.Must("config", "set", "dns-domain", "saved.test")
	write(h, file, header+`name: shop
nodes: 2
memory: 1g
dnsDomain: file.test
autoPause: true
addons:
  auto-pause: {settings: {interval: 3m, scope: all}}
  registry: {enabled: false}
`)
	has(h, plan(h, "-f", file, "--nodes", "4"), "name - shop\n", "nodes - 4\n", "memory - 2048MiB\n", "dnsDomain - file.test\n", "cpus - 1\n",
		"interval - 3m0s\n", "scope - all\n", "addons.auto-pause - enabled", "!addons.registry ")
	has(h, plan(h, "-f", file, "-p", "other", "--addons", "registry", "--auto-pause-interval", "5m"), "name - other\n", "addons.registry - enabled", "interval - 5m0s\n")
	has(h, plan(h, "-f", file, "--auto-pause=false"), "!addons.auto-pause - enabled")

	write(h, "dozekube.yaml", header+"name: unnamed\n")
	has(h, plan(h), "name - dozekube\n")
	has(h, h.RunInput(header+"name: piped\n", "start", "-f", "-", "--dry-run").Stdout, "piped")
}

func TestANewClustersPlanHasOnlyItsOwnAddons(t *testing.T) {
	t.Parallel()
	h := newProject(t)
	h.Must("addons", "add", "project/notes")
	has(h, plan(h), "addons.coredns - enabled", "!notes")
	has(h, plan(h, "--addons", "notes"), "addons.notes.source")
}

func TestAFileAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	h := newProject(t)
	const text = header + "\nmemory: 2 GiB\nisolated: Yes\naddons:\n  notes:\n    source: notes\n    settings: {colour: grün}"
	write(h, file, text)
	clean := plan(h, "-f", file)
	has(h, clean, "memory - 2048MiB\n", "isolated - true\n", "colour - grün\n")
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{"\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "\n\n", string(wide)} {
		write(h, file, saved)
		want(h, plan(h, "-f", file), clean)
	}
}

func TestABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	h := newProject(t)
	const notes = header + "addons:\n  notes:\n    source: notes\n"
	for text, parts := range map[string][]string{
		"nodes: 2\n":                                                             {"dozekube.yaml:1", "apiVersion: dozekube.io/v1"},
		"apiVersion: dozekube.io/v2\nnovel: 1\n":                                 {"dozekube.yaml:1", "newer release"},
		header + "\nmemroy: 2g\n":                                                {"dozekube.yaml:3", `"memroy"`, "Did you mean memory?"},
		header + "kubernetes-version: 1.34\n":                                    {"dozekube.yaml:2", "Did you mean kubernetesVersion?"},
		header + "memory: lots\n":                                                {"dozekube.yaml:2: memory", `"lots"`},
		header + "name: Shop!\n":                                                 {"dozekube.yaml:2: name"},
		header + "ports: 8080:80\n":                                              {"dozekube.yaml:2", "expected a list"},
		header + "mounts: [gone:/src]\n":                                         {"dozekube.yaml:2: mounts", filepath.Join("project", "gone")},
		header + "sshIPAddress: localhost\ncpus: 1\n":                            {"dozekube.yaml:3: cpus is only for"},
		header + "nodes: {a: 1}\n":                                               {"dozekube.yaml:2", "a list with an entry"},
		header + "nodes: []\n":                                                   {"dozekube.yaml:2: nodes", "from 1 to"},
		header + "nodes:\n- {}\n- label: {a: b}\n":                               {"dozekube.yaml:4", "Did you mean labels?"},
		header + "nodes:\n- labels:\n    a: b\n    c: d e\n":                     {"dozekube.yaml:5", `"d e"`},
		header + "nodes:\n- labels: {kubernetes.io/hostname: x}\n":               {"dozekube.yaml:3", "Kubernetes sets"},
		header + "nodes:\n- taints: [a=b]\n":                                     {"dozekube.yaml:3", "NoSchedule"},
		header + "nodes:\n- ports: [80:http]\n":                                  {"dozekube.yaml:3", "not a port mapping"},
		header + "nodes:\n- mounts: [gone:/src]\n":                               {"dozekube.yaml:3", filepath.Join("project", "gone")},
		header + "ports: [8080:80]\nnodes: [{}, ports: [8080:81]]\n":             {"8080 is given twice"},
		header + "images: [./src]\n":                                             {"dozekube.yaml:2", "{name: NAME:TAG, build: ./src}"},
		header + "images: [app.tar]\n":                                           {"dozekube.yaml:2", filepath.Join("project", "app.tar")},
		header + "images: [src/hello]\n":                                         {"not an image archive"},
		header + "images: [Not A Name]\n":                                        {"dozekube.yaml:2", "not an image name"},
		header + "images:\n- app\n- {name: app:latest, build: src}\n":            {"dozekube.yaml:4", "given twice"},
		header + "images: [{name: app, biuld: src}]\n":                           {"dozekube.yaml:2", "Did you mean build?"},
		header + "images: [{name: app, build: src, dockerfile: gone}]\n":         {"dozekube.yaml:2", filepath.Join("src", "gone")},
		header + "images: [{name: app, build: src, args: {UNSET: }}]\n":          {"dozekube.yaml:2", "UNSET is not set"},
		notes + "    valuesFiles: [a.yaml]\n":                                    {"dozekube.yaml:5", "Helm chart"},
		header + "addons:\n  ingres:\n":                                          {"dozekube.yaml:3", "Did you mean ingress?"},
		header + "addons:\n  ingress: {source: notes}\n":                         {"dozekube.yaml:3", "built-in"},
		header + "addons:\n  ingress: {version: 1}\n":                            {"dozekube.yaml:3", "need a source"},
		header + "addons:\n  other: {source: notes}\n":                           {"dozekube.yaml:3", "names the addon notes"},
		notes + "    setings: {}\n":                                              {"dozekube.yaml:5", "Did you mean settings?"},
		notes + "    settings:\n      color: red\n":                              {"dozekube.yaml:6", "Did you mean colour?"},
		notes + "    settings: {token: " + secret + "}\n":                        {"dozekube.yaml:5", "fromEnv"},
		notes + "    settings: {token: {fromEnv: UNSET}}\n":                      {"dozekube.yaml:5", "UNSET"},
		notes + "    settings: {token: {fromenv: X}}\n":                          {"dozekube.yaml:5", "Did you mean fromEnv?"},
		notes + "    values: {a: 1}\n":                                           {"dozekube.yaml:5", "Helm chart"},
		notes + "  auto-pause: {settings: {interval: {fromEnv: NOTES_TOKEN}}}\n": {"dozekube.yaml:5", "interval"},
	} {
		write(h, file, text)
		h.Env = append(h.Env, "DOZEKUBE_PROFILE=")
		has(h, h.Fails(14, []string{"start", "--isolated", "-f", file}, parts...).Stderr, "!"+secret)
	}
	h.Fails(14, []string{"start", "-f", "missing.yaml"}, "missing.yaml")
	has(h, h.Must("addons", "list", "-o", "json"), "!notes")
	if saved, _ := filepath.Glob(filepath.Join(h.Home, "profiles", "*", "config.json")); saved != nil {
		t.Fatalf("saved %v", saved)
	}
}
