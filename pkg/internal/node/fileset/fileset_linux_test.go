package fileset

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// fakeSystemctl logs what changes anything, and keeps a file for each active unit.
const fakeSystemctl = `systemctl() {
  case $1 in
    show) shift 3; for u; do [ ! -e "$state/$u" ] && echo ActiveState=inactive || printf 'ActiveState=active\nUnitFileState=enabled\n'; echo; done; return ;;
    reset-failed) return ;;
    start | restart) for u; do : >"$state/$u"; done ;;
    stop) for u; do rm -f "$state/$u"; done ;;
  esac
  echo "$*" >>"$state/log"
}
`

// node runs scripts with this machine's shell, under a scratch folder.
type node struct {
	*testing.T
	places
	root, state string
	trips       int
	// sabotage may change a command before it runs.
	sabotage func(*remote.Cmd)
}

func newNode(t *testing.T) *node {
	root := t.TempDir()
	return &node{T: t, root: root, state: t.TempDir(), places: places{sets: t.TempDir(), units: root + "/units", own: []string{root + "/own"}}}
}

func (n *node) Run(ctx context.Context, cmd remote.Cmd) error {
	n.trips++
	if n.sabotage != nil {
		n.sabotage(&cmd)
	}
	sh := exec.CommandContext(ctx, "sh", "-c", "state="+remote.Quote(n.state)+"\n"+fakeSystemctl+cmd.Script)
	var stderr bytes.Buffer
	sh.Stdin, sh.Stdout, sh.Stderr = cmd.Stdin, cmd.Stdout, &stderr
	if err := sh.Run(); err != nil {
		return &remote.ExitError{Code: sh.ProcessState.ExitCode(), Stderr: stderr.String()}
	}
	return nil
}

func (*node) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

func (n *node) mustSync(set Set) Result {
	n.Helper()
	result, err := n.sync(n.Context(), n, set)
	if err != nil {
		n.Fatal(err)
	}
	return result
}

func (n *node) write(name, text string) string {
	n.Helper()
	path := filepath.Join(n.root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		n.Fatal(err)
	}
	return path
}

// tree maps each file to its content, and each folder to "/".
func (n *node) tree() map[string]string {
	tree := map[string]string{}
	_ = fs.WalkDir(os.DirFS(n.root), ".", func(name string, d fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(filepath.Join(n.root, name))
		if tree[name] = string(data); d.IsDir() {
			tree[name] = "/"
		}
		return nil
	})
	delete(tree, ".")
	return tree
}

// calls returns and clears the log of systemctl.
func (n *node) calls() []string {
	data, _ := os.ReadFile(n.state + "/log")
	_ = os.Remove(n.state + "/log")
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func (n *node) service(config string) Set {
	return Set{Name: "web", Units: []string{"web.service"}, Files: []File{
		{Path: n.units + "/web.service", Data: []byte("[Service]\n")},
		{Path: n.root + "/etc/web/config", Data: []byte(config), Restart: []string{"web.service", "other.service"}},
	}}
}

func TestLifeOfASet(t *testing.T) {
	n := newNode(t)
	n.write("etc/theirs", "kept")
	before := n.tree()

	n.mustSync(n.service("one"))
	equal(t, n.calls(), []string{"-q enable --no-reload web.service", "daemon-reload", "try-restart other.service", "restart web.service"})

	n.trips = 0
	equal(t, n.mustSync(n.service("one")), Result{})
	equal(t, n.trips, 1)

	set := n.service("two")
	set.Then = "cat " + remote.Quote(set.Files[1].Path)
	equal(t, n.mustSync(set), Result{Changed: []string{set.Files[1].Path}, Restarted: []string{"other.service", "web.service"}, Output: []byte("two")})
	equal(t, n.calls(), []string{"try-restart other.service", "restart web.service"})

	n.write("etc/web/config", "tw0")
	n.mustSync(set)
	equal(t, n.tree()["etc/web/config"], "two")
	n.calls()

	set.Files[0].Data = []byte("[Service]\nNice=1\n")
	equal(t, n.mustSync(set).Restarted, []string{"web.service"})
	n.calls()

	// A unit that only has to start is queued along with those that restart.
	set.Files[0].Data, set.Units = nil, []string{"web.service", "helper.service"}
	n.mustSync(set)
	equal(t, n.calls()[2:], []string{"--no-block try-restart web.service", "start web.service helper.service"})

	n.mustSync(Set{Name: "web"})
	equal(t, n.calls(), []string{"-q disable --no-reload helper.service", "-q disable --no-reload web.service", "stop helper.service web.service", "daemon-reload", "try-restart other.service"})
	equal(t, n.tree(), before)
	if left, _ := os.ReadDir(n.sets); len(left) > 0 {
		t.Errorf("inventories left: %v", left)
	}
}

func TestAwkwardNamesAndModes(t *testing.T) {
	n := newNode(t)
	set := Set{Name: "odd"}
	for _, name := range []string{"-rf", "a b", `back\slash`, "it's", "$(id)", "*", "é:#", strings.Repeat("long", 50)} {
		set.Files = append(set.Files, File{Path: n.root + "/" + name + "/" + name, Data: []byte(name), Secret: true})
	}
	n.sabotage = func(cmd *remote.Cmd) {
		if strings.Contains(cmd.Script, "hunter2") {
			t.Error("a secret is in a script")
		}
	}
	set.Files[0].Data = []byte("hunter2")
	equal(t, len(n.mustSync(set).Changed), len(set.Files))
	equal(t, n.mustSync(set), Result{})
	info, _ := os.Stat(set.Files[0].Path)
	equal(t, info.Mode(), 0o600)
	set.Files[0].Mode = 0o700
	equal(t, n.mustSync(set).Changed, []string{set.Files[0].Path})
	n.mustSync(Set{Name: "odd"})
	equal(t, n.tree(), map[string]string{})

	for _, bad := range []Set{{Name: "../x"}, {Name: "x", Units: []string{"--now"}}, {Name: "x", Files: []File{{Path: "/a/../b"}}}, {Name: "x", Files: []File{{Path: "/a\nb"}}}} {
		if err := bad.validate(); !fault.Is(err, fault.BadValue) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestOwnership(t *testing.T) {
	n := newNode(t)
	theirs, leftover := n.write("theirs", "kept"), n.write("own/leftover", "old")
	n.mustSync(Set{Name: "a", Files: []File{{Path: n.root + "/shared/a"}, {Path: leftover}}})
	for _, path := range []string{theirs, n.root + "/shared/a", leftover} {
		if _, err := n.sync(t.Context(), n, Set{Name: "b", Files: []File{{Path: path}}}); !fault.Is(err, fault.FileTaken) {
			t.Errorf("%s: got %v", path, err)
		}
		equal(t, n.mustSync(Set{Name: "b", Files: []File{{Path: path, Optional: true}}}), Result{})
	}
	// The last set to leave a folder removes it, whichever made it.
	n.mustSync(Set{Name: "b", Files: []File{{Path: n.root + "/shared/b"}}})
	n.mustSync(Set{Name: "a"})
	n.mustSync(Set{Name: "b"})
	equal(t, n.tree(), map[string]string{"theirs": "kept", "own": "/"})
}

func TestStampedFile(t *testing.T) {
	n := newNode(t)
	source := newNode(t).write("program", "v1")
	n.write("bin/.program.sha256", "1111\n")
	set := Set{Name: "big", Files: []File{{Path: n.write("bin/program", "v1"), Source: source, Digest: "1111"}}}
	equal(t, n.mustSync(set), Result{})

	n.write("bin/program", "truncated")
	equal(t, len(n.mustSync(set).Changed), 1)
	set.Files[0].Digest = "2222"
	equal(t, len(n.mustSync(set).Changed), 1)
	equal(t, n.tree(), map[string]string{"bin": "/", "bin/program": "v1", "bin/.program.sha256": "2222\n"})
	n.mustSync(Set{Name: "big"})
	equal(t, n.tree(), map[string]string{"bin": "/"})
}

// TestCutOffAnywhere stops a change after each line of its script, and within its upload.
func TestCutOffAnywhere(t *testing.T) {
	whole := newNode(t)
	whole.mustSync(whole.service("two"))
	for cut, finished := 0, false; !finished; cut++ {
		n := newNode(t)
		old := n.service("one")
		old.Files = append(old.Files, File{Path: n.root + "/dropped/file"})
		n.mustSync(old)
		n.calls()
		n.sabotage = func(cmd *remote.Cmd) {
			if cmd.Stdin == nil {
				return
			}
			lines := strings.Split(cmd.Script, "\n")
			if finished = lines[cut+2] == "} >&2"; finished {
				cmd.Stdin = io.LimitReader(cmd.Stdin, 513)
			}
			cmd.Script = strings.Join(lines[:cut+2], "\n") + "\nexit 1; }"
		}
		if _, err := n.sync(t.Context(), n, n.service("two")); err == nil {
			t.Fatal("the cut went unnoticed")
		}
		if config := n.tree()["etc/web/config"]; config != "one" && config != "two" {
			t.Errorf("cut %d left half a file: %q", cut, config)
		}
		n.sabotage = nil
		n.mustSync(n.service("two"))
		equal(t, n.tree(), whole.tree())
		if calls := n.calls(); !slices.Contains(calls, "restart web.service") {
			t.Errorf("cut %d lost the restart: %q", cut, calls)
		}
	}
}

func TestAScriptThatOutlivesItsCommandRecordsNothing(t *testing.T) {
	n := newNode(t)
	later := n.service("two")
	later.Files = append(later.Files, File{Path: n.root + "/etc/web/more"})
	// The first script waits in its restart until the pipe closes.
	waiting, finished := n.state+"/waiting", make(chan error)
	if err := syscall.Mkfifo(waiting, 0o600); err != nil {
		t.Fatal(err)
	}
	orphan := *n
	orphan.sabotage = func(cmd *remote.Cmd) {
		cmd.Script = strings.Replace(cmd.Script, "systemctl restart", "cat "+remote.Quote(waiting)+"; systemctl restart", 1)
	}
	go func() {
		_, err := n.sync(t.Context(), &orphan, n.service("one"))
		finished <- err
	}()
	pipe, err := os.OpenFile(waiting, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	n.mustSync(later)
	if err := errors.Join(pipe.Close(), <-finished); err != nil {
		t.Fatal(err)
	}
	n.mustSync(Set{Name: "web"})
	equal(t, n.tree(), map[string]string{})
}

func TestAnotherVersionOfAPartIsKept(t *testing.T) {
	n := newNode(t)
	part := func(text string) Set {
		return Set{Name: "parts", Files: []File{{Path: n.root + "/own/etcd", Source: n.write("cache/etcd", text), Digest: "of-" + text, KeepOther: true}}}
	}
	n.mustSync(part("old"))
	n.mustSync(part("new"))
	equal(t, n.tree()["own/etcd"], "old")

	n.write("own/etcd", "damaged")
	n.mustSync(part("old"))
	equal(t, n.tree()["own/etcd"], "old")
}
