//go:build linux

package agent

import (
	"errors"
	"fmt"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
)

// wakeEvents calls a function, once, when a descriptor becomes readable. It
// waits on any number of them with one goroutine and no timer.
type wakeEvents struct {
	epoll   *os.File
	fd      int
	watched []int
	// actions has one entry for each descriptor, and carries it to the goroutine.
	actions chan action
	done    chan struct{}
}

type action struct {
	fd  int
	run func()
}

func newWakeEvents(size int) (*wakeEvents, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, err
	}
	e := &wakeEvents{epoll: os.NewFile(uintptr(fd), "wake events"), fd: fd, actions: make(chan action, size), done: make(chan struct{})}
	raw, err := e.epoll.SyscallConn()
	if err != nil {
		e.epoll.Close()
		return nil, err
	}
	go func() {
		defer close(e.done)
		actions := map[int]func(){}
		_ = raw.Read(func(uintptr) bool { // It fails when the set is closed, which is how it ends.
			for events := make([]unix.EpollEvent, 1); ; {
				n, err := unix.EpollWait(fd, events, 0)
				if errors.Is(err, unix.EINTR) {
					continue
				} else if n < 1 {
					return false
				}
				for len(e.actions) > 0 {
					a := <-e.actions
					actions[a.fd] = a.run
				}
				actions[int(events[0].Fd)]()
			}
		})
	}()
	return e, nil
}

// add takes fd over. At most as many as the set's size may be added.
func (e *wakeEvents) add(fd int, run func()) error {
	e.watched = append(e.watched, fd)
	e.actions <- action{fd, run}
	return unix.EpollCtl(e.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(fd)})
}

// addNewEntry waits for something to be created in a folder.
func (e *wakeEvents) addNewEntry(dir string, run func()) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	_, err = unix.InotifyAddWatch(fd, dir, unix.IN_CREATE)
	return errors.Join(err, e.add(fd, run))
}

// close does nothing to a nil set.
func (e *wakeEvents) close() {
	if e == nil {
		return
	}
	e.epoll.Close()
	<-e.done
	for _, fd := range e.watched {
		unix.Close(fd)
	}
}

// setWakeEvents watches for the wakes that come with no packet.
func (a *Agent) setWakeEvents() (err error) {
	a.wakeEvents.close()
	containers := a.Cache.Containers()
	// The others are the slice and the runtime's socket.
	if a.wakeEvents, err = newWakeEvents(len(containers) + 2); err != nil {
		return err
	}
	touch := func(kind sleep.Kind, name string) func() { return func() { a.Notify(sleep.Because(kind, name)) } }
	// A unit that starts in the frozen slice would hang, and systemctl with it.
	// The host may be out of inotify instances, which is no reason to stay awake.
	if err := a.wakeEvents.addNewEntry(a.freezer.SliceDir(), touch(sleep.User, "a unit starting on node "+a.Node)); err != nil {
		log.Printf("cannot watch for new units: %v", err)
	}
	for _, c := range containers {
		pid, ok := mainPID(c)
		// A runtime that uses virtual machines may have no process to watch.
		if !c.Pod.Tended || !ok && !exited(c) {
			continue
		}
		fd, err := unix.PidfdOpen(pid, 0)
		if !ok || errors.Is(err, unix.ESRCH) {
			return sleep.ErrBusy
		} else if err == nil {
			err = a.wakeEvents.add(fd, touch(sleep.Routine, "pod "+c.Pod.Name+" (a container exited)"))
		}
		if err != nil {
			return fmt.Errorf("cannot watch pod %s: %w", c.Pod.Name, err)
		}
	}
	return nil
}
