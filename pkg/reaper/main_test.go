package reaper

import (
	"log"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"":                             "Usage:",
		"status now":                   "Usage:",
		"run":                          "--node is required",
		"run --node a b":               `unexpected argument "b"`,
		"run --node a --concurrency 0": "at least 1",
		"run --node a --concurrency x": "invalid value",
	} {
		var stdout, stderr strings.Builder
		if code := Main(strings.Fields(args), &stdout, &stderr); code != exitUsage || !strings.Contains(stderr.String(), want) || stdout.Len() > 0 {
			t.Errorf("%q: exit %d, stdout %q, stderr %q; want %d and %q", args, code, &stdout, &stderr, exitUsage, want)
		}
	}
}

func TestStatusComesFromALiveDaemon(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	want := func(text string) {
		t.Helper()
		var out strings.Builder
		if err := printStatus(&out, dir); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), text) {
			t.Errorf("status says %q, want %q", &out, text)
		}
	}
	open := func(concurrency int) *board {
		b, err := openBoard(dir, concurrency, log.New(t.Output(), "", 0))
		if err != nil {
			t.Fatal(err)
		}
		return b
	}

	want("not running")
	first := open(4)
	first.update(func(s *status) { s.Removed, s.Watching = 12, true })
	want(`{"Concurrency":4,"Removed":12,"Watching":true}`)
	first.close()
	want("not running")
	defer open(8).close()
	want(`{"Concurrency":8,"Removed":12,"Watching":false}`)
}

func TestBusyLockExcludesOnlyTheFreezer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "busy.lock")
	free := func(try func(*flock.Flock) (bool, error)) bool {
		other := flock.New(path)
		defer other.Close()
		got, err := try(other)
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	busy := newBusyLock(path, log.New(t.Output(), "", 0))
	busy.set(true)
	busy.set(true)
	if free((*flock.Flock).TryLock) || !free((*flock.Flock).TryRLock) {
		t.Error("a busy reaper does not hold the lock shared")
	}
	busy.set(false)
	if !free((*flock.Flock).TryLock) {
		t.Error("an idle reaper holds the lock")
	}
}
