package manager

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
)

// managerOf has one addon for each folder of files.
func managerOf(t *testing.T, files map[string]string) *Manager {
	m, folders := newManager(t), fstest.MapFS{}
	for path, text := range files {
		name, _, _ := strings.Cut(path, "/")
		folders[path] = &fstest.MapFile{Data: []byte(text)}
		folders[name+"/addon.yaml"] = &fstest.MapFile{Data: []byte("description: x\nname: " + name)}
	}
	m.catalog = addon.NewCatalog(folders, t.TempDir())
	return m
}

func TestTwoAddonsCannotHaveOneFileOrObject(t *testing.T) {
	const (
		object    = "{apiVersion: v1, kind: ConfigMap, metadata: {name: same}}"
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: same}}"
	)
	m := managerOf(t, map[string]string{
		"file-a/files/etc/same": "a", "file-b/files/etc/same": "b",
		"object-a/manifests/a.yaml": object, "object-b/manifests/a.yaml": object,
		"space-a/manifests/a.yaml": namespace, "space-b/manifests/a.yaml": namespace,
	})
	for _, kind := range []string{"file", "object"} {
		_, err := m.Plan(Change{Enable: []string{kind + "-a", kind + "-b"}})
		if err == nil || fault.From(err).Kind.Exit != fault.ExitRefused || !strings.Contains(err.Error(), "same") {
			t.Errorf("one %s for two addons gave %v", kind, err)
		}
	}
	mustPlan(t, m, Change{Enable: []string{"space-a", "space-b", "file-a"}}).Record(false)
	if _, err := m.Plan(Change{Enable: []string{"file-b"}}); !fault.Is(err, fault.FileTaken) {
		t.Errorf("the file of an addon that is on gave %v", err)
	}
	mustPlan(t, m, Change{Enable: []string{"file-b"}, Disable: []string{"file-a"}})
}

func TestAddonsThatWantTheSameThingTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			table claimTable
			wg    sync.WaitGroup
		)
		a, b, c, start := claim{path: "/a"}, claim{path: "/b"}, claim{path: "/c"}, time.Now()
		for _, claims := range [][]claim{{a, b}, {b, a}, {c}} {
			wg.Go(func() {
				defer table.take(claims)()
				time.Sleep(time.Second)
			})
		}
		if wg.Wait(); time.Since(start) != 2*time.Second {
			t.Errorf("two in turn and one beside them took %s", time.Since(start))
		}
	})
}

func TestASecretCannotBeGuessedFromTheProfilesID(t *testing.T) {
	digests := func() (first, second string) {
		m := managerOf(t, map[string]string{"app/manifests/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: '1234'}}"})
		if _, err := m.cluster.PKI.Authority(pki.Tokens); err != nil {
			t.Fatal(err)
		}
		digest := func() string {
			r, err := New(m.cluster, m.catalog, nil).render(m.catalog.All()[0], m.cluster.Profile)
			if err != nil {
				t.Fatal(err)
			}
			return r.digest
		}
		return digest(), digest()
	}
	ours, again := digests()
	if guessed, _ := digests(); ours != again || ours == guessed {
		t.Errorf("one cluster gave %s and %s, and another with the same ID and secret gave %s", ours, again, guessed)
	}
}

func TestOldRestartsDoNotCountAgainstAChange(t *testing.T) {
	d := daemon{node: &node{conn: shows("Id=old.service\nActiveState=active\nNRestarts=7\n")}, earlierRestarts: map[string]int{"old.service": 7}}
	if err := d.check(t.Context(), []string{"old.service"}, 1); err != nil {
		t.Errorf("a unit that has run since before the change gave %v", err)
	}
	d.earlierRestarts["old.service"] = 6
	if err := d.check(t.Context(), []string{"old.service"}, 1); err == nil {
		t.Error("a crash since the change passed")
	}
}

// shows is a node on which every script prints this text.
type shows string

func (s shows) Run(_ context.Context, cmd remote.Cmd) error {
	_, err := io.WriteString(cmd.Stdout, string(s))
	return err
}

func (shows) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}
