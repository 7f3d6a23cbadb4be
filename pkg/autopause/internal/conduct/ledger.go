// Package conduct says which pods may freeze with the control plane, by what each has been seen to do.
//
// Running is always safe: a pod's calls to the API are answered by brief thaws. So a pod
// freezes only on a sign that it is a controller, and not if anything shows work of its own.
package conduct

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

const (
	// maxPeers bounds a record. The peers that were met longest ago go first.
	maxPeers = 16
	// unseenLimit is how long a record is kept whose pod is not known.
	unseenLimit = time.Minute
)

// Outside is the peer that stands for all that is neither a pod nor Kubernetes.
const Outside = "outside"

// Record is what one pod has done.
type Record struct {
	// WatchesConfig is for ConfigMaps, Secrets and leases, which any application may follow. Watches is for all else.
	Watches, WatchesConfig bool `json:",omitempty"`
	// Reconciles says that it writes the status of objects.
	Reconciles bool `json:",omitempty"`
	// Hooked says that the API server calls it, as a webhook or an extension.
	Hooked bool `json:",omitempty"`
	// Scrapes says that it has sent a request as Prometheus does, and ReadsMetrics that it has asked the API server for metrics.
	Scrapes, ReadsMetrics bool `json:",omitempty"`
	CallsKubelets         bool `json:",omitempty"`
	// Leases are those that it contends for.
	Leases []string `json:",omitempty"`
	// Peers has the last time that it had a connection with a pod, by UID, or with Outside.
	Peers map[string]time.Time `json:",omitempty"`
	// ServedAt is the last time that the host had a connection open to it.
	ServedAt time.Time `json:",omitzero"`

	notedAt time.Time
}

func (r Record) collectsMetrics() bool { return r.Scrapes || r.ReadsMetrics && r.Watches }

// Records are keyed by the pod's UID.
type Records map[string]Record

// Ledger gathers records. Its zero value is ready.
type Ledger struct {
	mu      sync.Mutex
	records Records
}

// Note adds to a pod's record.
func (l *Ledger) Note(uid string, seen Record) {
	if uid == "" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.records == nil {
		l.records = Records{}
	}
	r := l.records[uid]
	r.Watches, r.WatchesConfig = r.Watches || seen.Watches, r.WatchesConfig || seen.WatchesConfig
	r.Reconciles, r.Hooked = r.Reconciles || seen.Reconciles, r.Hooked || seen.Hooked
	r.Scrapes, r.ReadsMetrics = r.Scrapes || seen.Scrapes, r.ReadsMetrics || seen.ReadsMetrics
	r.CallsKubelets = r.CallsKubelets || seen.CallsKubelets
	if seen.ServedAt.After(r.ServedAt) {
		r.ServedAt = seen.ServedAt
	}
	for _, lease := range seen.Leases {
		if !slices.Contains(r.Leases, lease) && len(r.Leases) < maxPeers {
			r.Leases = append(slices.Clip(r.Leases), lease)
		}
	}
	for peer, at := range seen.Peers {
		if r.Peers == nil {
			r.Peers = map[string]time.Time{}
		}
		if at.After(r.Peers[peer]) {
			r.Peers[peer] = at
		}
		if len(r.Peers) > maxPeers {
			delete(r.Peers, slices.MinFunc(slices.Collect(maps.Keys(r.Peers)), func(a, b string) int { return r.Peers[a].Compare(r.Peers[b]) }))
		}
	}
	r.notedAt = time.Now()
	l.records[uid] = r
}

// Merge adds what another ledger has.
func (l *Ledger) Merge(records Records) {
	for uid, r := range records {
		l.Note(uid, r)
	}
}

// Records returns a copy of all.
func (l *Ledger) Records() Records {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := make(Records, len(l.records))
	for uid, r := range l.records {
		r.Peers = maps.Clone(r.Peers)
		records[uid] = r
	}
	return records
}

// Keep forgets the pods that have gone.
func (l *Ledger) Keep(pods []workload.Pod) {
	living := workload.UIDs(pods)
	slices.Sort(living)
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.records, func(uid string, r Record) bool {
		_, lives := slices.BinarySearch(living, uid)
		return !lives && time.Since(r.notedAt) > unseenLimit
	})
}
