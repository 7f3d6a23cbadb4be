package profile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// TestMain lets the test binary act as another process that changes the demo profile.
func TestMain(m *testing.M) {
	dir := os.Getenv("PROFILE_TEST_HOME")
	if dir == "" {
		os.Exit(m.Run())
	}
	for range must(strconv.Atoi(os.Getenv("PROFILE_TEST_SAVES"))) {
		l := must(Acquire(context.Background(), home.Dirs{Home: dir}, "demo", ui.Discard()))
		next := generation(must(l.Load()).CPUs + 1)
		fmt.Println("saving")
		check(l.Save(next))
		l.Release()
	}
}

// generation is a profile whose start, length and end all depend on n, so that a mix of two shows.
func generation(n int) *Profile {
	p := demo()
	p.CPUs = n
	p.Addons["zzz"] = Addon{Failure: strings.Repeat(strconv.Itoa(n%10), 20_000+n%7*3000)}
	return p
}

func saver(t *testing.T, dirs home.Dirs, saves int) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "PROFILE_TEST_HOME="+dirs.Home, "PROFILE_TEST_SAVES="+strconv.Itoa(saves))
	cmd.Stderr = os.Stderr
	return cmd
}

// Each process also has to get the lock that the one before it was killed with.
func TestKilledSaveLeavesOldOrNew(t *testing.T) {
	dirs := saved(t)
	l := acquire(t, dirs, "demo")
	began := time.Now()
	check(l.Save(generation(2)))
	oneSave := time.Since(began)
	l.Release()

	random := rand.New(rand.NewPCG(1, 2))
	last := 2
	for kill := range 200 {
		cmd := saver(t, dirs, 1e9)
		out := bufio.NewReader(must(cmd.StdoutPipe()))
		check(cmd.Start())
		must(out.ReadString('\n'))
		time.Sleep(time.Duration(random.Int64N(int64(min(2*oneSave, 50*time.Millisecond)))))
		check(cmd.Process.Kill())
		begun := 1 + strings.Count(string(must(io.ReadAll(out))), "\n")
		_ = cmd.Wait()

		p, err := Load(dirs, "demo")
		if err != nil {
			t.Fatalf("kill %d: %v", kill, err)
		}
		if done := p.CPUs - last; (done != begun && done != begun-1) || !reflect.DeepEqual(p, generation(p.CPUs)) {
			t.Fatalf("kill %d: %d saves begun after generation %d left a wrong generation %d", kill, begun, last, p.CPUs)
		}
		if _, err := read(copyPath(dirs, "demo"), "demo"); err != nil {
			t.Fatalf("kill %d: %v", kill, err)
		}
		last = p.CPUs
	}
	if last == 2 {
		t.Error("every kill came before its save")
	}
}

func TestParallelProcessesLoseNoUpdate(t *testing.T) {
	const processes, saves = 16, 5
	dirs := saved(t)
	done := make(chan error, processes)
	for range processes {
		go func() { done <- saver(t, dirs, saves).Run() }()
	}
	for left := processes; left > 0; {
		select {
		case err := <-done:
			check(err)
			left--
		case <-time.After(time.Millisecond):
			must(Load(dirs, "demo")) // A reader takes no lock and never sees half a file.
		}
	}
	if got := must(Load(dirs, "demo")).CPUs - demo().CPUs; got != processes*saves {
		t.Errorf("%d of %d updates survived", got, processes*saves)
	}
}

func TestWaiting(t *testing.T) {
	dirs := saved(t)
	owner := must(Acquire(WithCommand(t.Context(), "dozekube start"), dirs, "demo", ui.Discard()))
	acquire(t, dirs, "other")
	must(Load(dirs, "demo"))

	wait := func(ctx context.Context) <-chan error {
		messages, w := io.Pipe()
		result := make(chan error, 1)
		go func() {
			l, err := Acquire(ctx, dirs, "demo", ui.New(io.Discard, w))
			if err == nil {
				l.Release()
			}
			result <- err
		}()
		line := must(bufio.NewReader(messages).ReadString('\n'))
		_ = messages.Close()
		if want := fmt.Sprintf("dozekube start (pid %d)", os.Getpid()); !strings.Contains(line, want) {
			t.Errorf("want %q in %q", want, line)
		}
		return result
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancelled, patient := wait(ctx), wait(t.Context())
	cancel()
	if err := <-cancelled; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled wait gave %v", err)
	}
	owner.Release()
	check(<-patient)
	if owner.Save(demo()) == nil {
		t.Error("a released lock saved")
	}
}

func TestFilesArePrivateAndRemovedInFull(t *testing.T) {
	dirs := saved(t)
	check(os.Chmod(Path(dirs, "demo"), 0o644))
	l := acquire(t, dirs, "demo")
	check(l.Save(demo()))
	check(filepath.Walk(dirs.Profile(""), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	check(l.Remove())
	l.Release()
	if left := must(os.ReadDir(dirs.Profile(""))); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestSaveRefusesWhatWouldNotLoad(t *testing.T) {
	dirs := saved(t)
	broken := demo()
	broken.Nodes = nil
	if acquire(t, dirs, "demo").Save(broken) == nil || !reflect.DeepEqual(must(Load(dirs, "demo")), demo()) {
		t.Error("a profile without nodes was saved")
	}
}
