// Package release stops and starts the components that keep no state of their own, to give their memory back.
// etcd, the kubelet and addons' units only ever freeze: a kubelet that restarts would report its pods as not ready.
package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/dozekube/dozekube/pkg/autopause/internal/wait"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/systemd"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
	"github.com/dozekube/dozekube/pkg/internal/onnode/memory"
)

const (
	// stoppedFile lists the units that are owed a start. A reboot removes it, and starts them.
	stoppedFile = layout.RunDir + "/stopped-units"
	// stoppedLock is held by the process that will start them.
	stoppedLock = layout.RunDir + "/stopped-units.lock"
	// flagsFile adds to the flags of the API server's unit, for one start.
	flagsFile = layout.RunDir + "/apiserver.env"
)

const apiServer = "kube-apiserver.service"

// stateless are the units that may be stopped. Each is ended by SIGKILL, the one signal that works on a frozen process.
var stateless = []string{apiServer, "kube-controller-manager.service", "kube-scheduler.service", "kube-proxy.service"}

const (
	// noticeTime is for a caller who reached the frozen API server just before the queue took its port.
	noticeTime = 200 * time.Millisecond
	// startLimit is how long calls wait for an API server that does not become ready.
	startLimit = 3 * time.Minute
	readyPoll  = 25 * time.Millisecond
	// drainLimit is how long a command that has started the API server stays for the calls that it queued.
	drainLimit = 5 * time.Second
)

// readyPath leaves out the checks for objects that the first start created, which poll slowly.
const readyPath = "/readyz?exclude=poststarthook/rbac/bootstrap-roles&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"

// Units is the control plane of a node.
type Units struct {
	Freezer *freezer.Freezer
	APIPort uint16
	// AwakeLock is the file on which a command that needs the cluster has a shared flock.
	AwakeLock string
	// Check says what a stop would harm, or returns nil.
	Check func() error

	// These are set from Stop until Start.
	lock *flock.Flock
	port *port
	held connections
}

// Stoppable returns the bytes that Stop would free.
func (u *Units) Stoppable() int64 {
	var cgroups []string
	for _, unit := range stateless {
		cgroups = append(cgroups, filepath.Join(u.Freezer.SliceDir(), unit))
	}
	return memory.InUse(cgroups...)
}

// Stop changes nothing if it fails, and its error says what is in the way.
func (u *Units) Stop(ctx context.Context) (err error) {
	if err := u.Check(); err != nil {
		return err
	}
	shown, err := exec.Command("systemctl", systemd.ShowArgs(stateless...)...).Output()
	if err != nil {
		return fmt.Errorf("systemctl show: %w", err)
	}
	units, err := stoppable(string(shown))
	if err != nil {
		return err
	}
	if u.port, err = takePort(u.APIPort); err != nil {
		return err
	}
	u.lock = flock.New(stoppedLock)
	defer func() {
		if err != nil {
			u.port.handBack()
			u.lock.Close()
		}
	}()
	if !wait.For(ctx, noticeTime) {
		return ctx.Err()
	}
	if err := u.Check(); err != nil {
		return err
	}
	if err := u.record(units); err != nil {
		return err
	}
	u.held = holdConnections(filepath.Join(u.Freezer.SliceDir(), apiServer), u.APIPort)
	// Some may have stopped, so a failure still counts as a stop, which the next wake undoes.
	logFailure(systemctl("stop", units...))
	u.held.end()
	return nil
}

// record shuts commands out meanwhile, so each either prevents the stop or finds it recorded.
func (u *Units) record(units []string) error {
	awake := flock.New(u.AwakeLock)
	defer awake.Close()
	for _, lock := range []*flock.Flock{awake, u.lock} {
		if ok, err := lock.TryLock(); err != nil {
			return err
		} else if !ok {
			return errors.New("a dozekube command")
		}
	}
	if u.Freezer.Held() || !u.Freezer.Frozen() {
		return errors.New("the node is not asleep")
	}
	data, err := json.Marshal(stopped{u.APIPort, units})
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(stoppedFile, data, 0o644)
}

// stopped is the content of stoppedFile.
type stopped struct {
	APIPort uint16
	Units   []string
}

// readStopped takes a file that it cannot parse for a stop of all, on the usual port. Starting too much does no harm.
func readStopped() (stopped, error) {
	owed := stopped{layout.APIPort, stateless}
	data, err := os.ReadFile(stoppedFile)
	var recorded stopped
	if json.Unmarshal(data, &recorded) == nil {
		owed = recorded
	}
	return owed, err
}

// Start returns when the API serves, or when waiting for that is of no more use.
//
// A new watch cache cannot go on from where a client's watch broke off, so the client waits and lists anew,
// and it waits twice as long each time. With again, watches go straight to etcd, which can go on.
func (u *Units) Start(again bool) {
	defer u.lock.Close()
	if again {
		logFailure(os.WriteFile(flagsFile, []byte("RELEASE_FLAGS=--watch-cache=false\n"), 0o644))
	}
	start(u.port)
	time.AfterFunc(lingerTime, u.held.close)
	u.lock, u.port, u.held = nil, nil, nil
}

// Pending reports whether the control plane has been stopped to release memory, and does not serve yet.
func Pending() bool {
	_, err := os.Stat(stoppedFile)
	return err == nil
}

// Recover returns once no unit is owed a start. It waits for a daemon that is
// starting them, and does the work of one that has died.
func Recover(ctx context.Context, f *freezer.Freezer) error {
	if !Pending() {
		return nil
	}
	lock := flock.New(stoppedLock)
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, readyPoll); err != nil || !Pending() {
		return err
	}
	owed, err := readStopped()
	if err != nil {
		return err
	}
	p, err := newPort(owed.APIPort)
	if err != nil {
		return err
	}
	logFailure(p.listen())
	logFailure(f.ThawAPI())
	start(p)
	// A call in the queue may need a kubelet or a webhook.
	logFailure(f.Thaw())
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	p.queue.Drain(ctx)
	return nil
}

// start fails awake: whatever happens, the port goes back to the API server.
func start(p *port) {
	defer func() { logFailure(errors.Join(os.RemoveAll(flagsFile), os.Remove(stoppedFile))) }()
	// A node that is shutting down has stopped its target first.
	const notActive = 3
	if exit, ok := errors.AsType[*exec.ExitError](systemctl("is-active", layout.Target)); ok && exit.ExitCode() == notActive {
		p.handBack()
		return
	}
	began := time.Now()
	p.freeLoopback()
	err := systemctl("start", "--no-block", apiServer)
	if err == nil {
		err = awaitReady(p)
	}
	logFailure(err)
	p.handBack()
	// The first call is answered before the others compete for the CPU.
	time.Sleep(min(time.Since(began)/20, time.Second))
	owed, err := readStopped()
	if err == nil {
		err = systemctl("start", append([]string{"--no-block"}, owed.Units...)...)
	}
	logFailure(err)
}

func awaitReady(p *port) error {
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	for {
		code, err := p.queue.Get(ctx, readyPath)
		if code == http.StatusOK {
			return nil
		} else if err == nil {
			err = errors.New(http.StatusText(code))
		}
		if !wait.For(ctx, readyPoll) {
			return fmt.Errorf("the API server is not ready after %s: %w", startLimit, err)
		}
	}
}

// stoppable picks from what systemctl shows of the stateless units. It leaves out a unit that someone
// has stopped already, and one whose stop would hang on the freezer or take another unit with it.
func stoppable(shown string) (units []string, err error) {
	for _, unit := range systemd.Parse(shown) {
		if unit.ActiveState == "active" && unit.StopsByKill {
			units = append(units, unit.Name)
		}
	}
	if !slices.Contains(units, apiServer) {
		return nil, fmt.Errorf("%s is not active, or needs more than a SIGKILL to stop", apiServer)
	}
	return units, nil
}

// systemctl acts on the named units alone. So a unit that requires one of them
// is left frozen, and a start does not wait for auto-pause's own unit to stop.
func systemctl(verb string, args ...string) error {
	out, err := exec.Command("systemctl", append([]string{verb, "--job-mode=ignore-dependencies"}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", verb, err, strings.TrimSpace(string(out)))
	}
	return nil
}

func logFailure(err error) {
	if err != nil {
		log.Print(err)
	}
}
