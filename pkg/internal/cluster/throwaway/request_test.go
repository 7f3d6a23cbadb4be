package throwaway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const fileText = `apiVersion: dozekube.io/v1
images: [./app.tar]
addons:
  app:
    source: ./app
    valuesFiles: [values.yaml]
    values: {password: {fromEnv: APP_PASSWORD}, licence: {fromFile: licence.txt}}
`

func TestAllThatGoesIntoAClusterGoesIntoItsIdentity(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	write := func(name, text string) func() {
		return func() {
			_ = os.MkdirAll(filepath.Dir(name), 0o755)
			if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	write("dozekube.yaml", fileText)()
	write("src/main.go", "")()
	write("app.tar", "")()
	env := operation.Env{Dirs: home.Dirs{Home: filepath.Join(dir, "home")}, UI: ui.Discard(), Program: "program"}
	request := Request{Start: spec.Start{
		Mounts:       spec.Given[[]string]{Value: []string{filepath.Join(dir, "src") + ":/src"}, Source: spec.FromFlag},
		FromSnapshot: spec.Given[string]{Value: "base.tar"},
	}}
	identify := func() runs.Identity {
		var err error
		if request.File, err = clusterfile.Read("dozekube.yaml", nil); err != nil {
			t.Fatal(err)
		}
		id, err := request.identify(t.Context(), operation.Target{Env: env, Name: runs.NewName()})
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	for _, change := range []struct {
		name    string
		do      func()
		matters bool
	}{
		{"a comment", write("dozekube.yaml", "# For the tests.\n"+fileText), false},
		{"line ends", write("dozekube.yaml", strings.ReplaceAll(fileText, "\n", "\r\n")), false},
		{"a file beside it", write("report.xml", ""), false},
		{"a file in a shared folder", write("src/main.go", "package main"), false},
		{"the home's copy of the file's addon", write("home/addons/app/addon.yaml", "name: app"), false},
		{"the wait", func() { request.Start.WaitTimeout.Value = time.Hour }, false},
		{"the file", write("dozekube.yaml", fileText+"    namespace: shop\n"), true},
		{"an addon's source", write("app/templates/pod.yaml", "kind: Pod"), true},
		{"a file of values", write("values.yaml", "replicas: 2"), true},
		{"an image's archive", write("app.tar", "newer"), true},
		{"a value in a file", write("licence.txt", "new"), true},
		{"a value in a variable", func() { t.Setenv("APP_PASSWORD", "new") }, true},
		{"an addon of the home", write("home/addons/db/addon.yaml", "name: db"), true},
		{"a cached image", write("home/images/app%3A1.tar", ""), true},
		{"a file for the nodes", write("home/files/etc/motd", ""), true},
		{"an authority", write("home/certs/firm.pem", ""), true},
		{"dozekube", write("program", "newer"), true},
		{"the snapshot", write("base.tar", "newer"), true},
		{"the proxy", func() { t.Setenv("HTTPS_PROXY", "proxy.test:3128") }, true},
		{"the engine", func() { t.Setenv("DOCKER_CONTEXT", "other") }, true},
		{"a saved default", func() { request.Start.Nodes = spec.Given[int]{Value: 2, Source: spec.FromConfig} }, true},
		{"a shared folder that is replaced", func() { _ = os.Rename("src", "old"); write("src/main.go", "")() }, true},
	} {
		before := identify()
		change.do()
		if after := identify(); after.Request != before.Request || (after.Content != before.Content) != change.matters {
			t.Errorf("%s: from %v to %v", change.name, before, after)
		}
	}
}

func TestOnlyOutdatedSparesOfTheSameRequestAreEnded(t *testing.T) {
	store, id := runs.Open(home.Dirs{Home: t.TempDir()}), runs.Identity{Request: "r", Content: "c"}
	soon := time.Now().Add(time.Hour)
	for _, c := range []struct {
		name     string
		record   runs.Record
		noKeeper bool
		offered  bool
		want     runs.State
	}{
		{"the same", runs.Record{State: runs.Spare, Identity: id, Expires: soon}, false, true, runs.Spare},
		{"spelt otherwise", runs.Record{State: runs.Spare, Identity: runs.Identity{Request: "x", Content: "c"}, Expires: soon}, false, true, runs.Spare},
		{"outdated", runs.Record{State: runs.Spare, Identity: runs.Identity{Request: "r", Content: "x"}, Expires: soon}, false, false, runs.Ended},
		{"another project's", runs.Record{State: runs.Spare, Identity: runs.Identity{Request: "x", Content: "x"}, Expires: soon}, false, false, runs.Spare},
		{"taken", runs.Record{State: runs.InUse, Identity: id, Expires: soon}, false, false, runs.InUse},
		{"expired", runs.Record{State: runs.Spare, Identity: id, Expires: time.Now()}, false, false, runs.Spare},
		{"from before a reboot", runs.Record{State: runs.Spare, Identity: id, Expires: soon}, true, false, runs.Spare},
	} {
		c.record.Name = runs.NewName()
		keeper, err := store.Assume(t.Context(), c.record.Name, runs.Keeper)
		if err != nil {
			t.Fatal(err)
		}
		if c.noKeeper {
			keeper.Release()
		}
		var spares []runs.Record
		err = store.Change(t.Context(), func(turn runs.Turn) (err error) {
			if err = turn.Put(c.record); err == nil {
				spares, err = current(turn, id)
			}
			return err
		})
		if got, _ := store.Get(c.record.Name); err != nil || len(spares) > 0 != c.offered || got.State != c.want {
			t.Errorf("%s: offered %v, and it is %s: %v", c.name, spares, got.State, err)
		}
		keeper.Release()
	}
}
