package sleep

import (
	"context"
	"errors"
	"time"
)

// ErrBusy is how Freeze says that something needs the cluster after all.
var ErrBusy = errors.New("the cluster is in use")

// Cluster is what a Machine drives. It does as it is told, and keeps no phase of its own.
// Only Survey and Alarms are called beside the other methods. A need that outranks a call cancels its context.
type Cluster interface {
	// Survey lists what needs a cluster that is wholly thawed.
	Survey(ctx context.Context) []Reason
	// Alarms lists what will need the cluster, with no event to announce it.
	Alarms() []Alarm
	// Calls says what the API server has to do.
	Calls() Calls

	// Announce tells Kubernetes of a sleep that is about to begin, and Resume that it has ended.
	Announce(ctx context.Context) error
	Resume(ctx context.Context) error
	// Freeze stops all that sleeps. A thaw follows any error.
	Freeze(ctx context.Context) error
	// FreezeAPI undoes a ThawAPI that no ThawRest has followed.
	FreezeAPI(ctx context.Context) error
	// ThawAPI resumes the API server and etcd.
	ThawAPI()
	// HeadStart leaves the processors to the API server for the time that a few calls take.
	HeadStart(ctx context.Context)
	// ThawRest resumes all else. After a long sleep, every timer there is overdue.
	ThawRest(ctx context.Context, longSleep bool)

	// PageOut gives back what memory it can without ending a process.
	PageOut(ctx context.Context) error
	// Stoppable is the number of bytes that Stop would free.
	Stoppable() int64
	// Stop ends the components that keep no state. If it fails it has changed nothing, and its error says what is in the way.
	Stop(ctx context.Context) error
	// Start returns when they serve again, or when waiting for that is of no more use.
	// With again, their clients have not yet got over the last start.
	Start(again bool)
}

// Calls is the API server's work for its clients at one moment.
type Calls struct {
	// Open says that a client may be waiting for an answer.
	Open bool
	// Streaming says that an exec, a log or a port-forward may be open, which only a running kubelet serves.
	Streaming bool
	// Stuck has what the API server does not seem able to do alone.
	Stuck []Reason
}

// Alarm is an errand that is known beforehand.
type Alarm struct {
	Name string
	// At is zero for a visit, which is due Every after the cluster last ran for the length of one.
	At time.Time
	// Every is the time until the errand comes again, or zero.
	Every time.Duration
	// Punctual has a stopped control plane started beforehand.
	Punctual bool
	// Visit keeps the cluster awake for a while, as the work may show no sign. One with no time of its own always does.
	Visit bool
}
