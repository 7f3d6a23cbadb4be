// Package activity tells work from the hum of an idle cluster, for
// scope=controllers. The audit log says what pods do and who wrote an
// object, and etcd says whether the write changed it.
package activity

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/audit"
	"github.com/dozekube/dozekube/pkg/autopause/internal/changes"
	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/leases"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

const (
	readPeriod = 200 * time.Millisecond
	// A write and the change that it made are seen within joinTime of each other.
	joinTime = 5 * time.Second
	// A request that has not been repeated for pollMemory is new again.
	// The API server ends a watch after an hour at most.
	pollMemory = 2 * time.Hour
	maxPolls   = 4096
	// A request is a reason from slowRequest until the API server gives it up.
	slowRequest, requestLimit = time.Second, time.Minute
)

// Pods is what the observer needs of a workload.Cache.
type Pods interface {
	PodAt(netip.Addr) workload.Pod
	PodWithUID(uid string) workload.Pod
	NoteChange(resource, namespace, name string)
}

// Config is what an observer reads, and where its findings go.
type Config struct {
	Log     *audit.Log
	Network traffic.Network
	Pods    Pods
	Ledger  *conduct.Ledger
	Notify  func(sleep.Reason)
}

// Observer runs on the control plane.
type Observer struct {
	// Leases knows the elections that pods take part in.
	Leases leases.Tracker

	config Config
	// resumed tells Run that the controllers run again.
	resumed chan struct{}

	mu      sync.Mutex
	running bool
	// Events from before started only show who is a controller.
	started          time.Time
	logErr, storeErr error
	// writes and changed each wait for the other. Their keys are those of objectName.
	writes  map[string]request
	changed map[string]time.Time
	polls   map[poll]time.Time
	// open has the requests that await their answer, by audit ID.
	open map[string]request
	work unfinished
}

type request struct {
	client sleep.Reason
	at     time.Time
}

// poll is what stays the same when a client asks the same thing again.
type poll struct{ client, agent, verb, uri string }

var errNotWatching = errors.New("no answer yet")

// New returns the observer of a cluster that is awake.
func New(config Config) *Observer {
	return &Observer{
		config: config, running: true, started: time.Now(), resumed: make(chan struct{}, 1), storeErr: errNotWatching,
		writes: map[string]request{}, changed: map[string]time.Time{}, polls: map[poll]time.Time{}, open: map[string]request{},
	}
}

// Run observes until ctx ends. It does nothing during a sleep.
func (o *Observer) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	idle := make(chan struct{}, 1)
	idle <- struct{}{}
	for ctx.Err() == nil {
		var next <-chan time.Time
		o.Read()
		o.mu.Lock()
		running := o.running
		if o.mu.Unlock(); running {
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

// SetRunning says whether the controllers run. While they do not, the log is read only on request.
func (o *Observer) SetRunning(running bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.running = running
	select {
	case o.resumed <- struct{}{}:
	default:
	}
}

// Read takes in every request that the API server has logged so far.
func (o *Observer) Read() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.logErr = o.config.Log.Read(o.onRequest)
	maps.DeleteFunc(o.writes, func(_ string, r request) bool { return time.Since(r.at) > joinTime })
	maps.DeleteFunc(o.changed, func(_ string, at time.Time) bool { return time.Since(at) > joinTime })
	maps.DeleteFunc(o.open, func(_ string, r request) bool { return time.Since(r.at) > requestLimit })
}

// Calls says what the API server has to do. Not being able to see its changes is a reason for it not to run alone.
func (o *Observer) Calls() sleep.Calls {
	o.Read()
	o.mu.Lock()
	defer o.mu.Unlock()
	calls := sleep.Calls{Open: len(o.open) > 0}
	for _, r := range o.open {
		if time.Since(r.at) > slowRequest {
			calls.Stuck = append(calls.Stuck, sleep.Because(r.client.Kind, r.client.Name+" is waiting for an answer"))
		}
	}
	if o.storeErr != nil {
		calls.Stuck = append(calls.Stuck, sleep.Because(sleep.Work, "cannot watch etcd: "+o.storeErr.Error()))
	}
	return calls
}

// Reasons lists the work that is going on with no sign of it in the log. With no log at all,
// no pod is taken for a controller, and packets and changes alone wake the cluster.
func (o *Observer) Reasons() []sleep.Reason {
	reasons := o.Calls().Stuck
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.logErr != nil && !errors.Is(o.logErr, fs.ErrNotExist) {
		reasons = append(reasons, sleep.Because(sleep.Work, "cannot read the audit log: "+o.logErr.Error()))
	}
	return slices.Concat(reasons, o.work.reasons())
}

func (o *Observer) onRequest(e *audit.Event) {
	switch uids := e.User.Extra.PodUID; {
	case len(uids) > 0:
		o.onPodRequest(o.config.Pods.PodWithUID(uids[0]), e)
	case o.config.Network.IsPod(e.Source()):
		o.onPodRequest(o.config.Pods.PodAt(e.Source()), e)
	case strings.HasPrefix(e.User.Username, "system:serviceaccount:kube-system:"):
		// The controller manager has these accounts.
	case e.StageTimestamp.After(o.started):
		// Every write counts, even a lease's renewal: an operator that runs on the host cannot be frozen.
		client := sleep.Because(sleep.Host, "host "+e.Source().String())
		if o.follow(client, e); o.isNew(client, e) || e.Writes() {
			o.config.Notify(client)
		}
	}
}

func (o *Observer) onPodRequest(pod workload.Pod, e *audit.Event) {
	if pod.Ignored && !pod.Freezes {
		return
	}
	client, current := pod.AsClient(), e.StageTimestamp.After(o.started)
	if current {
		o.follow(client, e)
	}
	if e.Stage != audit.Received {
		o.config.Ledger.Note(pod.UID, recordOf(e))
	}
	switch {
	case e.Stage == audit.Received:
	case e.OnLease():
		o.Leases.Note(leases.Use{
			Lease: leases.Name{Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name}, PodUID: pod.UID,
			Renewed: e.Writes() && e.Succeeded() && e.Verb != "delete", Start: e.RequestReceivedTimestamp, End: e.StageTimestamp,
		})
	case pod.Ignored:
	case !e.Writes():
		// An application that asks for something new is in use. Requests from before this daemon began are not new.
		if o.isNew(client, e) && current && !pod.Freezes {
			o.config.Notify(client)
		}
	case !e.Succeeded() || !current:
	case e.Verb == "create" && e.ObjectRef.Subresource == "":
		// The log lacks a name that the server made up.
		o.config.Notify(client)
	default:
		name := objectName(e.ObjectRef.Namespace, e.ObjectRef.Name)
		if e.ObjectRef.Resource == "namespaces" {
			name = e.ObjectRef.Name
		}
		o.writes[name] = request{client: client, at: time.Now()}
		o.join(name)
	}
}

// recordOf is what a request shows of the pod that made it.
func recordOf(e *audit.Event) (r conduct.Record) {
	switch ref := e.ObjectRef; {
	case e.OnLease():
		r.Leases = []string{objectName(ref.Namespace, ref.Name)}
	case !e.Succeeded():
	case e.Verb == "watch":
		r.WatchesConfig = slices.Contains([]string{"configmaps", "secrets", "leases"}, ref.Resource)
		r.Watches = !r.WatchesConfig
	case e.Writes():
		r.Reconciles = ref.Subresource == "status" && ref.Resource != "pods"
	default:
		r.ReadsMetrics = e.RequestURI == "/metrics" || ref.Resource == "nodes" && strings.Contains(e.RequestURI, "/proxy/metrics")
	}
	return r
}

// follow keeps the list of the requests that await their answer.
func (o *Observer) follow(client sleep.Reason, e *audit.Event) {
	if e.Stage != audit.Received {
		delete(o.open, e.AuditID)
	} else if !e.Streams() {
		o.open[e.AuditID] = request{client: client, at: time.Now()}
	}
}

// isNew tells a request from one more round of a poll or a watch.
func (o *Observer) isNew(client sleep.Reason, e *audit.Event) bool {
	asked := poll{client.Name, e.UserAgent, e.Verb, withoutPosition(e.RequestURI)}
	last, repeated := o.polls[asked]
	if !repeated && len(o.polls) == maxPolls {
		clear(o.polls)
	}
	o.polls[asked] = e.StageTimestamp
	return !repeated || e.StageTimestamp.Sub(last) > pollMemory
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
	defer o.config.Notify(sleep.Because(sleep.Change, "a change to "+strings.TrimPrefix(change.Key, "/registry/")))
	o.work.note(change)
	// A key does not say whether the part before the name is a namespace.
	parts := strings.Split(change.Key, "/")
	name := parts[len(parts)-1]
	o.config.Pods.NoteChange(parts[2], parts[len(parts)-2], name)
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
		o.config.Notify(write.client)
	}
}

func objectName(namespace, name string) string { return strings.TrimPrefix(namespace+"/"+name, "/") }
