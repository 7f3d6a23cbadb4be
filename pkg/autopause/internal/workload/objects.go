package workload

import (
	"net/netip"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// The types here have only the fields of the API's objects that are used.

type meta = kubeapi.Meta

type metadata struct {
	meta
	Labels struct {
		AutoPause string `json:"dozekube.io/auto-pause"`
	}
	OwnerReferences []owner
	Finalizers      []string
}

type owner struct{ Kind, Name string }

type object struct{ Metadata metadata }

func (o object) Meta() kubeapi.Meta { return o.Metadata.meta }

func (o object) name() string { return o.Metadata.Namespace + "/" + o.Metadata.Name }

// ignored says that the object neither wakes the cluster nor keeps it awake.
func (o object) ignored() bool {
	label := o.Metadata.Labels.AutoPause
	return o.Metadata.Namespace == "kube-system" || label == layout.AutoPauseIgnore || label == layout.AutoPauseAuto || label == layout.AutoPauseFreeze
}

type condition struct {
	Type, Status       string
	LastTransitionTime time.Time
}

type conditions []condition

func (all conditions) get(kind string) condition {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.Type == kind }); i >= 0 {
		return all[i]
	}
	return condition{}
}

func (all conditions) is(kind string) bool { return all.get(kind).Status == "True" }

type container struct {
	Name      string
	Ports     []struct{ HostPort uint16 }
	Resources struct{ Requests struct{ CPU cores } }
}

type containerStatus struct {
	ContainerID  string
	Ready        bool
	RestartCount int
	State        struct {
		Running    *struct{}
		Waiting    *struct{ Reason string }
		Terminated *struct {
			ExitCode   int
			FinishedAt time.Time
		}
	}
}

type pod struct {
	object
	Spec struct {
		NodeName, RestartPolicy    string
		HostNetwork                bool
		InitContainers, Containers []container
	}
	Status struct {
		Phase                                    string
		PodIP                                    netip.Addr
		Conditions                               conditions
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
	// stuckSince is when the pod's present run of trouble was first seen.
	stuckSince time.Time
}

type jobSpec struct {
	Suspend  bool
	Template object
}

type job struct {
	object
	Spec   jobSpec
	Status struct {
		Active     int
		Conditions conditions
	}
	seen time.Time
}

type cronJob struct {
	object
	Spec struct {
		Schedule, TimeZone string
		Suspend            bool
		JobTemplate        struct{ Spec jobSpec }
	}
	Status struct{ LastScheduleTime time.Time }
}

// rollout is a Deployment, a StatefulSet or a DaemonSet.
type rollout struct {
	object
	Spec   struct{ MinReadySeconds int }
	Status struct{ ReadyReplicas, AvailableReplicas, NumberReady, NumberAvailable int }
}

type namespace struct{ object }

type service struct {
	object
	Spec struct{ Ports []struct{ NodePort uint16 } }
}

type node struct {
	object
	Status struct{ Conditions conditions }
}

type lease struct {
	object
	// seen is by this node's clock, which another node's may not match.
	seen time.Time
}
