// Package loop is what the controllers share: mirrors of API collections, and a
// loop that reconciles the whole of them whenever one changes.
package loop

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

// retryDelay follows a pass that failed, unless a change comes first.
const retryDelay = time.Second

// ErrOver, from a pass, ends Run and its mirrors. The loop can then run again with others.
var ErrOver = errors.New("the run is over")

// Command is a controller. It runs until ctx ends.
type Command func(ctx context.Context, l *Loop) error

// Loop runs one controller.
type Loop struct {
	API *kubeapi.Client
	Log *log.Logger
	// StatusFile appears after the first pass that succeeds.
	StatusFile string

	watches []func(context.Context)
	changed chan struct{}

	mu sync.Mutex
	// stale holds the paths of the mirrors that are out of date.
	stale map[string]bool

	// recorded says when each event was last sent.
	recorded map[occurrence]time.Time
}

// New returns a loop that mirrors nothing yet.
func New(statusFile string, logger *log.Logger) *Loop {
	return &Loop{Log: logger, StatusFile: statusFile, changed: make(chan struct{}, 1), stale: map[string]bool{}, recorded: map[occurrence]time.Time{}}
}

// Run calls reconcile after each change, while all mirrors are current, and
// publishes the status that it returns.
func (l *Loop) Run(ctx context.Context, reconcile func(context.Context) (status any, err error)) error {
	if l.API == nil {
		return errors.New("--kubeconfig is required")
	}
	var wg sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		wg.Wait()
		l.watches = nil
		clear(l.stale)
	}()
	for _, watch := range l.watches {
		wg.Go(func() { watch(ctx) })
	}
	var (
		retry     <-chan time.Time
		published []byte
	)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.changed:
		case <-retry:
		}
		if retry = nil; !l.current() {
			continue
		}
		status, err := reconcile(ctx)
		if errors.Is(err, ErrOver) {
			return nil
		}
		if err == nil {
			published, err = l.publish(status, published)
		}
		if err != nil && ctx.Err() == nil {
			l.Log.Print(err)
			retry = time.After(retryDelay)
		}
	}
}

func (l *Loop) current() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.stale) == 0
}

// publish writes a file, since a frozen controller answers no socket.
func (l *Loop) publish(status any, before []byte) ([]byte, error) {
	data, err := json.Marshal(status)
	if err != nil || l.StatusFile == "" || bytes.Equal(data, before) {
		return before, err
	}
	if err := atomicwriter.WriteFile(l.StatusFile, append(data, '\n'), 0o644); err != nil {
		return before, err
	}
	return data, nil
}

func (l *Loop) update(change func()) {
	l.mu.Lock()
	change()
	l.mu.Unlock()
	l.Wake()
}

// Wake asks for a pass.
func (l *Loop) Wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Object is the start of every mirrored struct.
type Object struct {
	Metadata struct {
		kubeapi.Meta
		Labels, Annotations map[string]string
	}
}

// Meta makes it a kubeapi.Object.
func (o Object) Meta() kubeapi.Meta { return o.Metadata.Meta }

// Key is NAMESPACE/NAME.
func (o Object) Key() string { return o.Metadata.Namespace + "/" + o.Metadata.Name }

// Path is the address of a namespaced object of the core group.
func (o Object) Path(resource string) string {
	return "/api/v1/namespaces/" + o.Metadata.Namespace + "/" + resource + "/" + o.Metadata.Name
}

// Mirror is a copy of one collection.
type Mirror[T kubeapi.Object] struct {
	loop     *Loop
	path     string
	byUID    map[string]*T
	optional bool
}

// Watch adds a mirror, which Run keeps current. The field selector may be empty.
func Watch[T kubeapi.Object](l *Loop, path, fields string) *Mirror[T] {
	m := &Mirror[T]{loop: l, path: path, byUID: map[string]*T{}}
	l.stale[path] = true
	l.watches = append(l.watches, func(ctx context.Context) {
		kubeapi.Watch(ctx, l.API, path, url.Values{"fieldSelector": {fields}}, m)
	})
	return m
}

// Optional lets the loop go on while this mirror is out of date. Call it before Run.
func (m *Mirror[T]) Optional() *Mirror[T] {
	m.optional = true
	delete(m.loop.stale, m.path)
	return m
}

// All returns the objects, oldest first. They must not be changed.
func (m *Mirror[T]) All() []*T {
	m.loop.mu.Lock()
	defer m.loop.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.byUID), func(x, y *T) int {
		a, b := (*x).Meta(), (*y).Meta()
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// Replace is part of kubeapi.Sink.
func (m *Mirror[T]) Replace(all []*T) {
	m.loop.update(func() {
		clear(m.byUID)
		for _, o := range all {
			m.byUID[(*o).Meta().UID] = o
		}
		delete(m.loop.stale, m.path)
	})
}

// Put is part of kubeapi.Sink.
func (m *Mirror[T]) Put(o *T) { m.loop.update(func() { m.byUID[(*o).Meta().UID] = o }) }

// Delete is part of kubeapi.Sink.
func (m *Mirror[T]) Delete(o *T) { m.loop.update(func() { delete(m.byUID, (*o).Meta().UID) }) }

// Fail is part of kubeapi.Sink.
func (m *Mirror[T]) Fail(err error) {
	if m.optional {
		return
	}
	m.loop.update(func() {
		if !m.loop.stale[m.path] {
			m.loop.Log.Printf("lost the watch of %s: %v", m.path, err)
		}
		m.loop.stale[m.path] = true
	})
}

// Fields is a JSON object to send.
type Fields = map[string]any

// Exec runs one of the node's tools with text on its standard input.
func Exec(ctx context.Context, input string, args ...string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", args[0], err, bytes.TrimSpace(out))
	}
	return nil
}
