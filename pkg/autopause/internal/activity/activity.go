// Package activity tells work from the hum of an idle cluster, for
// scope=controllers. The audit log says who is a controller and who wrote an
// object, and etcd says whether the write changed it.
package activity

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/audit"
	"github.com/dozekube/dozekube/pkg/autopause/internal/changes"
	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/autopause/internal/leases"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

const (
	readPeriod = 200 * time.Millisecond
	// A write and the change that it made are seen within joinTime of each other.
	joinTime = 5 * time.Second
	// A request that the host has not repeated for pollMemory is new again.
	// The API server ends a watch after an hour at most.
	pollMemory = 2 * time.Hour
	maxPolls   = 4096
	// A request of the host is a reason from slowRequest until the API server gives it up.
	slowRequest, requestLimit = time.Second, time.Minute
)

// Pods is what the observer needs of a workload.Cache.
type Pods interface {
	PodAt(netip.Addr) workload.Pod
	PodWithUID(uid string) workload.Pod
	AddController(uid string)
}

// Observer runs on the control plane.
type Observer struct {
	// Leases knows the elections that pods take part in.
	Leases leases.Tracker

	pods  Pods
	touch func(countdown.Cause)
	// resumed tells Run that the API server is no longer frozen.
	resumed chan struct{}

	mu    sync.Mutex
	log   *audit.Log
	state State
	// Events from before started only show who is a controller.
	started          time.Time
	logErr, storeErr error
	// writes and changed each wait for the other. Their keys are those of objectName.
	writes  map[string]request
	changed map[string]time.Time
	polls   map[poll]time.Time
	// open has the host's requests that await their answer, by audit ID.
	open map[string]request
	work unfinished
}

// State says what is running.
type State int

// The states.
const (
	Running State = iota
	// OnlyAPI is a brief thaw of the API server and etcd alone.
	OnlyAPI
	Frozen
)

type request struct {
	client string
	at     time.Time
}

// poll is what stays the same when a client asks the same thing again.
type poll struct{ client, agent, verb, uri string }

var errNotWatching = errors.New("no answer yet")

// New returns an observer that reports activity to touch.
func New(log *audit.Log, pods Pods, touch func(countdown.Cause)) *Observer {
	return &Observer{
		pods: pods, touch: touch, log: log, started: time.Now(), resumed: make(chan struct{}, 1), storeErr: errNotWatching,
		writes: map[string]request{}, changed: map[string]time.Time{}, polls: map[poll]time.Time{}, open: map[string]request{},
	}
}

// Run observes until ctx ends. It does nothing while the API server is frozen.
func (o *Observer) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	idle := make(chan struct{}, 1)
	idle <- struct{}{}
	for ctx.Err() == nil {
		var next <-chan time.Time
		if o.Read(); o.State() != Frozen {
			next = time.After(readPeriod)
			select {
			case <-idle:
				wg.Go(func() {
					o.setStoreErr(changes.Watch(ctx, func() { o.setStoreErr(nil) }, o.onChange))
					idle <- struct{}{}
				})
			default:
			}
		}
		select {
		case <-ctx.Done():
		case <-o.resumed:
		case <-next:
		}
	}
}

func (o *Observer) setStoreErr(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.storeErr = err
}

// State returns what SetState was last given.
func (o *Observer) State() State {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state
}

// SetState records a freeze or a thaw.
func (o *Observer) SetState(state State) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.state = state
	select {
	case o.resumed <- struct{}{}:
	default:
	}
}

// Read takes in every request that the API server has logged so far.
func (o *Observer) Read() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.logErr = o.log.Read(o.onRequest)
	maps.DeleteFunc(o.writes, func(_ string, r request) bool { return time.Since(r.at) > joinTime })
	maps.DeleteFunc(o.changed, func(_ string, at time.Time) bool { return time.Since(at) > joinTime })
	maps.DeleteFunc(o.open, func(_ string, r request) bool { return time.Since(r.at) > requestLimit })
}

// Answering reports whether a request of the host awaits its answer.
func (o *Observer) Answering() bool {
	o.Read()
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.open) > 0
}

// Reasons lists the work that is going on with no sign of it in the log. Not being able to see is a reason itself.
func (o *Observer) Reasons() []sleepstate.Reason {
	o.Read()
	o.mu.Lock()
	defer o.mu.Unlock()
	var reasons []sleepstate.Reason
	for _, r := range o.open {
		if time.Since(r.at) > slowRequest {
			reasons = append(reasons, sleepstate.Working(r.client+" is waiting for an answer"))
		}
	}
	if o.state != Running {
		return reasons
	}
	if o.logErr != nil {
		reasons = append(reasons, sleepstate.Working("cannot read the audit log: "+o.logErr.Error()))
	}
	if o.storeErr != nil {
		reasons = append(reasons, sleepstate.Working("cannot watch etcd: "+o.storeErr.Error()))
	}
	return slices.Concat(reasons, o.work.reasons())
}

func (o *Observer) onRequest(e *audit.Event) {
	switch uids := e.User.Extra.PodUID; {
	case len(uids) > 0:
		o.onPodRequest(o.pods.PodWithUID(uids[0]), e)
	case workload.InPodRange(e.Source()):
		o.onPodRequest(o.pods.PodAt(e.Source()), e)
	case strings.HasPrefix(e.User.Username, "system:serviceaccount:kube-system:"):
		// The controller manager has these accounts, and the policy logs what they do with leases.
	case e.StageTimestamp.After(o.started):
		o.onHostRequest(e)
	}
}

func (o *Observer) onPodRequest(pod workload.Pod, e *audit.Event) {
	if pod.UID != "" && (e.OnLease() || e.Verb == "watch" && e.Succeeded()) {
		o.pods.AddController(pod.UID)
		pod = o.pods.PodWithUID(pod.UID)
	}
	switch {
	case e.Stage == audit.Received || pod.Ignored && !pod.Freezes:
	case e.OnLease():
		o.Leases.Note(leases.Use{
			Lease: leases.Name{Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name}, PodUID: pod.UID,
			Renewed: e.Writes() && e.Succeeded() && e.Verb != "delete", Start: e.RequestReceivedTimestamp, End: e.StageTimestamp,
		})
	case pod.Ignored || !e.Writes() || !e.Succeeded() || e.StageTimestamp.Before(o.started):
	case e.Verb == "create" && e.ObjectRef.Subresource == "":
		// The log lacks a name that the server made up.
		o.touch(countdown.Cause{Name: "pod " + pod.Name})
	default:
		name := objectName(e.ObjectRef.Namespace, e.ObjectRef.Name)
		if e.ObjectRef.Resource == "namespaces" {
			name = e.ObjectRef.Name
		}
		o.writes[name] = request{client: "pod " + pod.Name, at: time.Now()}
		o.join(name)
	}
}

// onHostRequest counts every write, even a lease's renewal: an operator that runs on the host cannot be frozen.
func (o *Observer) onHostRequest(e *audit.Event) {
	client := "host " + e.Source().String()
	if e.Stage != audit.Received {
		delete(o.open, e.AuditID)
	} else if !e.Streams() {
		o.open[e.AuditID] = request{client: client, at: time.Now()}
	}
	asked := poll{client, e.UserAgent, e.Verb, withoutPosition(e.RequestURI)}
	last, repeated := o.polls[asked]
	if !repeated && len(o.polls) == maxPolls {
		clear(o.polls)
	}
	if o.polls[asked] = e.StageTimestamp; e.Writes() || !repeated || e.StageTimestamp.Sub(last) > pollMemory {
		o.touch(countdown.Cause{Name: client, APIFirst: true})
	}
}

// withoutPosition drops the parameters that differ between two rounds of one poll or watch.
func withoutPosition(uri string) string {
	path, text, _ := strings.Cut(uri, "?")
	query, _ := url.ParseQuery(text) // What cannot be read is left out.
	for _, name := range []string{"continue", "resourceVersion", "resourceVersionMatch", "sendInitialEvents", "sinceSeconds", "sinceTime", "timeout", "timeoutSeconds"} {
		query.Del(name)
	}
	return path + "?" + query.Encode()
}

func (o *Observer) onChange(change changes.Change) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.state == OnlyAPI {
		// Whoever made it, the controllers that must act on it are frozen.
		o.touch(countdown.Cause{Name: "a change to " + strings.TrimPrefix(change.Key, "/registry/")})
	}
	o.work.note(change)
	// A key does not say whether the part before the name is a namespace.
	parts := strings.Split(change.Key, "/")
	name := parts[len(parts)-1]
	for _, name := range []string{name, objectName(parts[len(parts)-2], name)} {
		o.changed[name] = time.Now()
		o.join(name)
	}
}

// join reports a pod's write once it is known to have changed an object of that name.
func (o *Observer) join(name string) {
	write, written := o.writes[name]
	if _, changed := o.changed[name]; written && changed {
		delete(o.writes, name)
		delete(o.changed, name)
		o.touch(countdown.Cause{Name: write.client})
	}
}

func objectName(namespace, name string) string { return strings.TrimPrefix(namespace+"/"+name, "/") }
