package sleep

// Kind says who needs the cluster, and so how much of it must run, and for how long.
type Kind string

// These kinds wake the cluster for a whole interval.
const (
	// Host is a client of the API that is no part of the cluster.
	Host Kind = "host"
	// User is any other sign of a person: a command, a stream, or traffic to a frozen pod.
	User Kind = "user"
	// Label is a pod or a namespace that is labelled hold.
	Label Kind = "label"
)

func (k Kind) isUsers() bool { return k == Host || k == User || k == Label }

// These kinds do so too, but only prolong an errand.
const (
	// Pod is a pod that uses the API.
	Pod Kind = "pod"
	// Work is what Kubernetes or a controller has not finished.
	Work Kind = "work"
	// Heartbeat is a node that has been silent. A brief thaw does not wait for one.
	Heartbeat Kind = "heartbeat"
	// Broken is a node that is about to be reported as NotReady, which a sleep would prevent.
	Broken Kind = "broken"
)

// Routine is work that the cluster sets itself, such as a CronJob's run or a container's restart. It takes an errand.
const Routine Kind = "routine"

// These kinds take a brief thaw, unless the phase says otherwise.
const (
	// Poll is something sent to the API server, which may be no more than a keep-alive.
	Poll Kind = "poll"
	// Backlog is a pile of connections from pods that do not count. A stopped API server has none.
	Backlog Kind = "backlog"
	// Kubelet is a pod's call to a kubelet.
	Kubelet Kind = "kubelet"
	// FromNode is traffic to a frozen pod from a node's address. In a brief thaw it is the API server's, and otherwise a user's.
	FromNode Kind = "from-node"
	// Change is a changed object. It matters only if the API server ran alone, as nobody could act on it.
	Change Kind = "change"
)

// Reason is someone's need of the cluster, at one moment or for as long as a survey lists it.
type Reason struct {
	Kind Kind
	// Name is what status shows.
	Name string
	// Object is "pod NAMESPACE/NAME" or "namespace NAME", where a user could act on one.
	Object string `json:",omitempty"`
}

// Because returns a reason that has no object.
func Because(kind Kind, name string) Reason { return Reason{Kind: kind, Name: name} }

// need is how far a cluster must come out of its sleep.
type need int

const (
	needsNothing need = iota
	needsAPI
	needsAll
	needsErrand
	needsWake
)

// needOf is the one table of what each kind of reason asks for in each phase.
func (m *Machine) needOf(kind Kind) need {
	switch kind {
	case Host, User, Label:
		return needsWake
	case Pod, Work, Heartbeat, Broken:
		if m.errand && !m.phase.asleep() {
			return needsErrand
		}
		return needsWake
	case Routine:
		return needsErrand
	case FromNode:
		if m.phase == apiThawed || m.phase == allThawed {
			return needsAll
		}
		return needsWake
	case Change:
		if m.phase == apiThawed {
			return needsWake
		}
		return needsNothing
	case Poll, Backlog, Kubelet:
	}
	switch {
	case m.phase == stopped && kind == Backlog:
		return needsNothing
	case m.phase == stopped:
		return needsErrand
	case kind == Kubelet || !m.config.APIAlone:
		return needsAll
	}
	return needsAPI
}
