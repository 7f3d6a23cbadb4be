package workload

import (
	"cmp"
	"errors"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

var errNotListed = errors.New("no answer yet")

// table is one collection, by UID. It implements kubeapi.Sink.
type table[T kubeapi.Object] struct {
	cache *Cache
	// prepare completes a new version of an object from the old one. It may be nil.
	prepare func(row, old *T, now time.Time)
	// holds says why a row keeps the cluster awake. It may be nil.
	holds func(row *T, now time.Time) sleep.Reason
	rows  map[string]*T
	err   error
}

func newTable[T kubeapi.Object](c *Cache, prepare func(row, old *T, now time.Time), holds func(*T, time.Time) sleep.Reason) table[T] {
	return table[T]{cache: c, prepare: prepare, holds: holds, rows: map[string]*T{}, err: errNotListed}
}

func (t *table[T]) Replace(all []*T) {
	t.cache.mu.Lock()
	rows := make(map[string]*T, len(all))
	for _, row := range all {
		uid := (*row).Meta().UID
		rows[uid] = row
		t.complete(row, t.rows[uid], time.Now())
	}
	t.rows, t.err = rows, nil
	t.cache.mu.Unlock()
	t.cache.events.Changed()
}

func (t *table[T]) Put(row *T) { t.change((*row).Meta().UID, row) }

func (t *table[T]) Delete(row *T) { t.change((*row).Meta().UID, nil) }

func (t *table[T]) Fail(err error) {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	t.err = err
}

func (t *table[T]) change(uid string, row *T) {
	now := time.Now()
	t.cache.mu.Lock()
	old := t.rows[uid]
	if row == nil {
		delete(t.rows, uid)
	} else {
		t.rows[uid] = row
		t.complete(row, old, now)
	}
	before, after := t.reason(old, now), t.reason(row, now)
	t.cache.mu.Unlock()

	t.cache.events.Changed()
	if (before.Name == "") != (after.Name == "") && t.cache.config.ControlPlane {
		t.cache.events.Progress(cmp.Or(before, after))
	}
}

func (t *table[T]) complete(row, old *T, now time.Time) {
	// With no brief thaws for pods, the system's own would keep the cluster awake.
	if o, ok := any(row).(interface{ ignoreSystem() }); ok && t.cache.config.Scope != sleepstate.ScopeControllers {
		o.ignoreSystem()
	}
	if t.prepare != nil {
		t.prepare(row, old, now)
	}
}

func (t *table[T]) reason(row *T, now time.Time) sleep.Reason {
	if row == nil || t.holds == nil {
		return sleep.Reason{}
	}
	return t.holds(row, now)
}

func (t *table[T]) reasons(now time.Time) []sleep.Reason {
	var reasons []sleep.Reason
	for _, row := range t.rows {
		if reason := t.reason(row, now); reason.Name != "" {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
