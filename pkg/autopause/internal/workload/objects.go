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
		Addon     string `json:"dozekube.io/addon"`
		JobUID    string `json:"batch.kubernetes.io/controller-uid"`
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
	return label == layout.AutoPauseIgnore || label == layout.AutoPauseFreeze
}

// ignoreSystem gives an object in kube-system the label ignore, unless it has one of its own.
func (o *object) ignoreSystem() {
	if o.Metadata.Namespace == "kube-system" && o.Metadata.Labels.AutoPause == "" {
		o.Metadata.Labels.AutoPause = layout.AutoPauseIgnore
	}
}

func (o object) ownedBy(kind string) bool {
	return slices.ContainsFunc(o.Metadata.OwnerReferences, func(o owner) bool { return o.Kind == kind })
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
	Name  string
	Ports []struct {
		Name                    string
		ContainerPort, HostPort uint16
	}
	Resources struct{ Requests struct{ CPU cores } }
	// Env is dropped once it has been put into the probes' commands.
	Env                                         []struct{ Name, Value string }
	StartupProbe, LivenessProbe, ReadinessProbe *Probe
}

type containerStatus struct {
	Name, ContainerID string
	Started, Ready    bool
	RestartCount      int
	State             struct {
		Running    *struct{ StartedAt time.Time }
		Waiting    *struct{ Reason, Message string }
		Terminated *struct {
			ExitCode   int
			FinishedAt time.Time
		}
	}
	LastState struct {
		Terminated struct{ FinishedAt time.Time }
	}
}

type pod struct {
	object
	Spec struct {
		NodeName, RestartPolicy       string
		HostNetwork                   bool
		TerminationGracePeriodSeconds int
		InitContainers, Containers    []container
		Volumes                       []volume
	}
	Status struct {
		Phase                                    string
		PodIP                                    netip.Addr
		PodIPs                                   []struct{ IP netip.Addr }
		Conditions                               conditions
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
	// stuckSince is when the pod's present run of trouble was first seen.
	stuckSince time.Time
	// scheduled says that a CronJob is behind it.
	scheduled bool
	// refreshAt is when the kubelet is sure to bring a change into the pod's volumes, if it runs.
	refreshAt time.Time
}

type volume struct {
	Name                             string
	PersistentVolumeClaim, Ephemeral *struct{}
	ConfigMap                        struct{ Name string }
	Secret                           struct{ SecretName string }
	Projected                        struct {
		Sources []struct {
			ConfigMap, Secret   struct{ Name string }
			ServiceAccountToken *struct {
				Path              string
				ExpirationSeconds int
			}
		}
	}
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
