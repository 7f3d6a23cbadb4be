package kubeconfig

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/dozekube/dozekube/internal/testos"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

const theirs = `# Clusters at work.
apiVersion: v1
kind: Config
clusters:
- name: work
  cluster:
    server: https://work.example.test # behind the VPN
    certificate-authority: relative/ca.crt
    a-future-field: kept
users:
- name: work
  user:
    token: hunter2
contexts:
- name: work
  context: {cluster: work, user: work}
`

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func entry(name string) Entry {
	return Entry{Name: name, ID: "id1", Server: "https://127.0.0.1:4001", CA: []byte("ca"), Cert: []byte("cert"), Key: []byte("key")}
}

// scratch makes a folder with these files the working directory and the user's home, and sets KUBECONFIG.
func scratch(t *testing.T, list string, files map[string]string) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	t.Setenv("SUDO_USER", "")
	t.Setenv("DOZEKUBE_HOME", filepath.Join(dir, "home"))
	t.Setenv("KUBECONFIG", strings.ReplaceAll(list, ":", string(filepath.ListSeparator)))
	for name, content := range files {
		check(os.WriteFile(name, []byte(content), 0o600))
	}
}

func contentOf(path string) string { return string(must(os.ReadFile(path))) }

// asKubectl merges the files with kubectl's own loader.
func asKubectl() *api.Config {
	rules := clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(os.Getenv("KUBECONFIG"))}
	return must(rules.Load())
}

func wantReachable(t *testing.T, e Entry) {
	t.Helper()
	rest, err := clientcmd.NewDefaultClientConfig(*asKubectl(), &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil || rest.Host != e.Server || string(rest.KeyData) != string(e.Key) || !usual().Current(e) {
		t.Fatalf("kubectl would use %v, %v", rest, err)
	}
}

func TestNewEntriesGoWhereKubectlPutsThem(t *testing.T) {
	for list, want := range map[string]string{
		"": ".kube/config", "a": "a", "new": "new", "sub/dir/new": "sub/dir/new", "a:b": "a", "b:a": "b",
		"::gone:a:a:./a:b:": "a", "gone:new": "new", "empty:a": "empty",
	} {
		t.Run(list, func(t *testing.T) {
			files := map[string]string{"a": theirs, "b": theirs + "current-context: work\n", "empty": ""}
			scratch(t, list, files)
			check(usual().Check("dev", "id1"))
			if left := must(os.ReadDir(".")); len(left) != len(files) {
				t.Errorf("Check left %v", left)
			}
			check(usual().Merge(entry("dev"), true))
			if must(clientcmd.LoadFromFile(want)).Contexts["dev"] == nil {
				t.Errorf("the context is not in %s", want)
			}
			if list != "" {
				wantReachable(t, entry("dev"))
			}
			for name, content := range files {
				if name != want && contentOf(name) != content {
					t.Errorf("%s changed", name)
				}
			}
			if left := must(filepath.Glob("*lock")); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestRepairInPlaceAfterKubectlRewroteTheFile(t *testing.T) {
	scratch(t, "a:b", map[string]string{"b": ""})
	e := entry("dev")
	check(usual().Merge(e, false))
	config := must(clientcmd.LoadFromFile("b"))
	config.Contexts["dev"].Namespace = "mine"
	config.Clusters["dev"].InsecureSkipTLSVerify = true
	check(clientcmd.WriteToFile(*config, "b"))
	check(os.WriteFile("a", []byte(theirs+"current-context: work\n"), 0o600))

	e.Server = "https://127.0.0.1:4002"
	if usual().Current(e) {
		t.Error("the old port counts as current")
	}
	check(usual().Merge(e, false))
	if !usual().Current(e) || contentOf("a") != theirs+"current-context: work\n" {
		t.Errorf("a:\n%s\nb:\n%s", contentOf("a"), contentOf("b"))
	}
	check(usual().Merge(e, true))
	wantReachable(t, e)
	if got := asKubectl(); got.Contexts["dev"].Namespace != "mine" || got.Clusters["dev"].InsecureSkipTLSVerify {
		t.Errorf("b:\n%s", contentOf("b"))
	}

	check(os.Chmod("a", 0o400))
	check(os.Chmod("b", 0o400))
	if err := usual().Merge(e, true); err != nil {
		t.Errorf("with nothing to change: %v", err)
	}
}

func TestMergeThenRemoveRestoresTheText(t *testing.T) {
	for _, original := range []string{theirs, strings.ReplaceAll(theirs, "\n", "\r\n")} {
		scratch(t, "a", map[string]string{"a": original})
		check(usual().Merge(entry("dev"), true))
		check(usual().Remove("dev", "id1"))
		if got := contentOf("a"); got != original {
			t.Errorf("got:\n%s", got)
		}
	}
}

func TestOtherFormsKeepTheirMeaning(t *testing.T) {
	for form, content := range map[string]string{
		"JSON":    `{"apiVersion": "v1", "kind": "Config", "users": [{"name": "work", "user": {"token": "t"}}]}`,
		"aliases": "users:\n- name: a\n  user: &u {token: t}\n- name: b\n  user: *u\nclusters: &none []\ncontexts: *none\n",
		"nulls":   "apiVersion: v1\nclusters: null\ncontexts:\nusers: []\ncurrent-context: \"\"\n",
		"BOM":     "\uFEFF" + theirs,
		"comment": "# nothing yet\n",
	} {
		for _, name := range []string{"dev", "no", "1e3"} {
			t.Run(form+"/"+name, func(t *testing.T) {
				scratch(t, "a", map[string]string{"a": content})
				before := asKubectl()
				check(usual().Merge(entry(name), true))
				wantReachable(t, entry(name))
				check(usual().Remove(name, "id1"))
				if after := asKubectl(); !reflect.DeepEqual(after, before) {
					t.Errorf("got:\n%s", contentOf("a"))
				}
			})
		}
	}
}

func TestSymlinksAndModesStay(t *testing.T) {
	testos.NeedLinks(t)
	scratch(t, "link:real", map[string]string{"real": theirs})
	check(os.Symlink("real", "link"))
	check(os.Chmod("real", 0o640))
	mode := must(os.Stat("real")).Mode()
	check(usual().Merge(entry("dev"), true))
	if must(os.Readlink("link")) != "real" || must(os.Stat("real")).Mode() != mode {
		t.Error("the link or the mode changed")
	}
	check(os.Remove("real"))
	t.Setenv("KUBECONFIG", "link")
	check(usual().Merge(entry("dev"), true))
	if must(os.Readlink("link")) != "real" || must(os.Stat("real")).Mode() != 0o600 && runtime.GOOS != "windows" {
		t.Error("a dangling link did not lead to a new private file")
	}
}

func TestAFirstKubeconfigInAHomeBehindALink(t *testing.T) {
	testos.NeedLinks(t)
	scratch(t, "link/.kube/config", nil)
	check(os.Mkdir("real", 0o700))
	check(os.Symlink("real", "link"))
	check(usual().Merge(entry("dev"), true))
	if !strings.Contains(contentOf("real/.kube/config"), "current-context: dev") {
		t.Error("the file lacks the context")
	}
}

func TestNamesakesAreLeftAlone(t *testing.T) {
	scratch(t, "empty:a", map[string]string{"empty": "", "a": theirs + "current-context: work\n"})
	for _, err := range []error{usual().Check("work", "id1"), usual().Merge(entry("work"), true)} {
		if !fault.Is(err, fault.ContextTaken) {
			t.Errorf("got %v", err)
		}
	}
	check(usual().Remove("work", "id1"))
	if contentOf("empty") != "" || contentOf("a") != theirs+"current-context: work\n" {
		t.Fatal("a file changed")
	}

	// Once their context has another name, their cluster and user may keep ours.
	renamed := strings.Replace(theirs, "- name: work\n  context", "- name: job\n  context", 1)
	scratch(t, "a", map[string]string{"a": renamed})
	check(usual().Merge(entry("work"), true))
	wantReachable(t, entry("work"))
	check(usual().Remove("work", "id1"))
	if got := contentOf("a"); got != renamed {
		t.Errorf("got:\n%s", got)
	}
}

func TestOwnership(t *testing.T) {
	scratch(t, "a", nil)
	check(usual().Merge(entry("dev"), true))
	check(usual().Merge(entry("other"), false))
	first := os.Getenv("DOZEKUBE_HOME")

	t.Setenv("DOZEKUBE_HOME", first+"2")
	if err := usual().Check("dev", "id2"); !fault.Is(err, fault.ContextTaken) {
		t.Errorf("a namesake in another home: %v", err)
	}
	check(usual().Remove("dev", "id2"))
	check(usual().Remove("dev", ""))
	wantReachable(t, entry("dev"))
	if err := usual().Check("dev", "id1"); err != nil {
		t.Errorf("the same profile in a moved home: %v", err)
	}

	t.Setenv("DOZEKUBE_HOME", first)
	check(usual().Remove("dev", ""))
	if got := asKubectl(); !slices.Equal(slices.Collect(maps.Keys(got.Contexts)), []string{"other"}) || len(got.AuthInfos) != 1 || got.CurrentContext != "" {
		t.Errorf("after removing with a lost ID:\n%s", contentOf("a"))
	}
}

func TestUnusableFilesFailEarlyAndQuietly(t *testing.T) {
	for list, want := range map[string]string{
		"syntax": "syntax:17 is not", "types": "types is not", "text": "text is not", "a:syntax": "syntax:17",
		"readonly": "cannot write", "a/below": "the kubeconfig a/below", ".": "cannot read", os.DevNull: "cannot write", "::": "names no file",
	} {
		t.Run(list, func(t *testing.T) {
			files := map[string]string{"a": theirs, "readonly": theirs, "syntax": theirs + "x: hunter2: [", "types": "users: hunter2", "text": "hunter2"}
			scratch(t, list, files)
			check(os.Chmod("readonly", 0o444))
			for _, err := range []error{usual().Check("dev", "id1"), usual().Merge(entry("dev"), true)} {
				if !fault.Is(err, fault.BadKubeconfig) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
					t.Errorf("want %q, got %v", want, err)
				}
			}
			for name, content := range files {
				if contentOf(name) != content {
					t.Errorf("%s changed", name)
				}
			}
		})
	}
}

func TestRemoveGetsPastABrokenFile(t *testing.T) {
	scratch(t, "broken:a", map[string]string{"a": theirs})
	check(usual().Merge(entry("dev"), true))
	check(os.WriteFile("broken", []byte("["), 0o600))
	if err := usual().Remove("dev", "id1"); !fault.Is(err, fault.BadKubeconfig) || contentOf("a") != theirs {
		t.Errorf("%v:\n%s", err, contentOf("a"))
	}
}

func TestParallelMergesLoseNothing(t *testing.T) {
	scratch(t, "a", map[string]string{"a": theirs})
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() { check(usual().Merge(entry(fmt.Sprint("p", i)), true)) })
	}
	all.Wait()
	if got := len(asKubectl().Contexts); got != 17 {
		t.Errorf("%d of 17 contexts are there", got)
	}
}

func TestKubectlsLockFile(t *testing.T) {
	scratch(t, "a", map[string]string{"a": theirs, "a.lock": ""})
	synctest.Test(t, func(t *testing.T) {
		if err := usual().Merge(entry("dev"), true); err == nil || !strings.Contains(fault.From(err).NextStep(), "a.lock") || contentOf("a") != theirs {
			t.Errorf("while kubectl holds it: %v", err)
		}
	})
	check(os.WriteFile("a.lock", []byte(lockSignature), 0o600))
	check(usual().Merge(entry("dev"), true))
	if _, err := os.Stat("a.lock"); err == nil {
		t.Error("the lock of a killed dozekube is still there")
	}
}

// usual is the kubeconfig that the environment names.
func usual() Files { return Files{Home: os.Getenv("DOZEKUBE_HOME")} }

func TestANamedFileLeavesTheUsersAlone(t *testing.T) {
	dir := t.TempDir()
	users, named := filepath.Join(dir, "users"), Files{Path: filepath.Join(dir, "named")}
	t.Setenv("KUBECONFIG", users)
	e := Entry{Name: "dev", ID: "id", Server: "https://127.0.0.1:8443"}
	if err := named.Merge(e, true); err != nil || !named.Current(e) {
		t.Errorf("the named file lacks the cluster: %v", err)
	}
	if _, err := os.Stat(users); err == nil {
		t.Error("the user's kubeconfig was written")
	}
}
