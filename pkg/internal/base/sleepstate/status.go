// Package sleepstate is what auto-pause on a node reports, and what the CLI
// and other node programs need to know to work with it.
package sleepstate

import (
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Files on a node.
const (
	// Program is the daemon, and the commands status, hold, release and keep-awake.
	Program = layout.BinDir + "/auto-pause"
	// HoldFile exists while the node is paused by hand.
	HoldFile = layout.RunDir + "/hold"
	// BusyLock puts off sleep, for a bounded time, while a program has a shared flock on it.
	BusyLock = layout.RunDir + "/busy.lock"
	// Kubeconfig, on the control plane, lets auto-pause mark nodes as asleep.
	Kubeconfig = layout.ConfigDir + "/sleep.kubeconfig"
)

const (
	// User is the identity in Kubeconfig.
	User = "dozekube:sleep"
	// LinkPort is where the control plane's daemon listens for the workers' daemons.
	LinkPort = 8444
	// ExitHeld is the exit code of keep-awake on a node that is paused by hand.
	ExitHeld = 11
)

// State says whether the cluster sleeps.
type State string

// The states.
const (
	Awake  State = "Awake"
	Paused State = "Paused"
)

// Scope says what freezes.
type Scope string

// The scopes.
const (
	ScopeControlPlane Scope = "control-plane"
	ScopeAll          Scope = "all"
)

// IdleWatches says whether a host connection that only carries keep-alives keeps the cluster awake.
type IdleWatches string

// The treatments of idle connections.
const (
	HoldIdle   IdleWatches = "hold"
	IgnoreIdle IdleWatches = "ignore"
)

// Suggestion is a setting that would let the cluster sleep.
type Suggestion string

// The suggestions.
const (
	SuggestIgnoreIdle Suggestion = "idle-watches=ignore"
	SuggestScopeAll   Suggestion = "scope=all"
)

// Status is the output of "auto-pause status". Durations are written as Go
// prints them, and are empty where they do not apply. The counters and
// KeptAwakeBy are the cluster's on the control plane, and empty on a worker.
type Status struct {
	// Enabled says that the daemon is running.
	Enabled  bool
	State    State
	Interval string
	Scope    Scope
	// PausesIn is empty while the cluster sleeps or something keeps it awake.
	PausesIn    string
	KeptAwakeBy []string
	LastWokenBy string
	Wakes       int
	PausedTotal string
	IdleWatches IdleWatches
	// Held says that the node is paused by hand.
	Held bool
	// Frozen is the kernel's word on the node's Kubernetes components.
	Frozen bool
	// Suggestion is set once something has kept the cluster awake for long.
	Suggestion Suggestion `json:",omitempty"`
}

// Hint tells the user how to let the cluster sleep. It is empty when there is nothing to say.
func Hint(s Status) string {
	switch s.Suggestion {
	case SuggestIgnoreIdle:
		return i18n.T("An open connection from the host keeps the cluster awake. To sleep while it is idle, run: dozekube addons configure auto-pause --set idle-watches=ignore")
	case SuggestScopeAll:
		return i18n.T("A pod that uses the API keeps the cluster awake. To pause pods too, run: dozekube addons configure auto-pause --set scope=all")
	}
	return ""
}

// ReasonKind is a class of reasons to stay awake.
type ReasonKind string

// The kinds of reason.
const (
	// HostClient and PodClient have a connection to the API server.
	HostClient ReasonKind = "host"
	PodClient  ReasonKind = "pod"
	// Work is everything else.
	Work ReasonKind = "work"
)

// Reason is something that keeps the cluster awake.
type Reason struct {
	Kind ReasonKind
	// Name is its entry in KeptAwakeBy.
	Name string
}

// Working returns a reason of the kind Work.
func Working(name string) Reason { return Reason{Kind: Work, Name: name} }
