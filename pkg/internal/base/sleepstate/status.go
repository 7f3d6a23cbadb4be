// Package sleepstate is what auto-pause on a node reports, and what the CLI
// and other node programs need to know to work with it.
package sleepstate

import (
	"strings"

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
	ScopeControllers  Scope = "controllers"
	ScopeAll          Scope = "all"
)

// IdleWatches says whether a host connection that only carries keep-alives keeps the cluster awake.
type IdleWatches string

// The treatments of idle connections.
const (
	HoldIdle   IdleWatches = "hold"
	IgnoreIdle IdleWatches = "ignore"
)

// Suggestion is a change that would let the cluster sleep.
type Suggestion string

// The suggestions.
const (
	SuggestIgnoreIdle  Suggestion = "idle-watches=ignore"
	SuggestControllers Suggestion = "scope=controllers"
	SuggestUnlabel     Suggestion = "unlabel"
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
	PausesIn           string
	KeptAwakeBy        []string
	LastWokenBy        string
	Wakes              int
	PausedTotal        string
	IdleWatches        IdleWatches
	ReleaseMemoryAfter string
	// MemoryBytes is what Kubernetes, the runtime and the pods have resident. The CLI adds up the nodes.
	MemoryBytes int64
	// MemoryReleased lasts until the API serves again. Its server may be stopped meanwhile.
	MemoryReleased bool
	// MemoryKeptBy says what prevents a release.
	MemoryKeptBy string `json:",omitempty"`
	// FrozenPods are those that sleep with the control plane now.
	FrozenPods []FrozenPod
	// Held says that the node is paused by hand.
	Held bool
	// Frozen is the kernel's word on the node's Kubernetes components.
	Frozen bool
	// Suggestion is set for a pod or a label that keeps the cluster awake, and for the host once it has for long.
	Suggestion Suggestion `json:",omitempty"`
	// SuggestionFor is "pod NAMESPACE/NAME" or "namespace NAME", unless the suggestion is for the host.
	SuggestionFor string `json:",omitempty"`
	// HostConnected says that the host has a connection to the API of a cluster that is awake or keeps its memory.
	HostConnected bool `json:",omitempty"`
	// HostPrograms are the programs with such a connection. The CLI fills it in.
	HostPrograms []HostProgram `json:",omitempty"`
}

// HostProgram is a process on the machine that runs the CLI.
type HostProgram struct {
	Name string
	PID  int
}

// Hint tells the user how to let the cluster sleep. It is zero when there is nothing to say.
func Hint(s Status) i18n.Message {
	switch s.Suggestion {
	case SuggestIgnoreIdle:
		return i18n.M("An open connection from the host keeps the cluster awake. To sleep while it is idle, run: dozekube addons configure auto-pause --set idle-watches=ignore")
	case SuggestControllers:
		return i18n.M("%s keeps the cluster awake. To let it sleep, run: dozekube addons configure auto-pause --set scope=controllers", s.SuggestionFor)
	case SuggestUnlabel:
		return i18n.M("%s keeps the cluster awake. To let it sleep, run: %s", s.SuggestionFor, LabelCommand(s.SuggestionFor, ""))
	}
	return i18n.Message{}
}

// LabelCommand gives "pod NAMESPACE/NAME" or "namespace NAME" a value of layout.AutoPauseLabel, or with "" takes it away.
func LabelCommand(object, value string) string {
	kind, name, _ := strings.Cut(object, " ")
	if namespace, pod, ok := strings.Cut(name, "/"); ok {
		name = pod + " -n " + namespace
	}
	change := "-"
	if value != "" {
		change = "=" + value + " --overwrite"
	}
	return "kubectl label " + kind + " " + name + " " + layout.AutoPauseLabel + change
}

// The commands on a node that begin and end a pause by hand.
const (
	PauseScript   = "auto-pause hold"
	UnpauseScript = "auto-pause release"
)

// Addon is the name of the addon that runs the daemon.
const Addon = "auto-pause"
