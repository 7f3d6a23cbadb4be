package workload

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// autoscalerVisit is the longest sleep for an autoscaler that may scale down, or whose metric a node cannot measure itself.
	autoscalerVisit = 5 * time.Minute
	// tolerance is by how much an autoscaler lets a metric pass its target.
	tolerance = 1.1
)

// cores is a quantity of CPU. The API server writes it in canonical form, and
// Kubernetes' own type for it would bring its libraries into the daemon.
type cores float64

func (c *cores) UnmarshalText(text []byte) error {
	// The same field holds other quantities too, which are not used.
	number, _ := strconv.ParseFloat(strings.NewReplacer("m", "e-3", "u", "e-6", "n", "e-9").Replace(string(text)), 64)
	*c = cores(number)
	return nil
}

type resourceMetric struct {
	Name, Container string
	Target          struct {
		AverageUtilization int
		AverageValue       cores
	}
}

type metric struct{ Resource, ContainerResource resourceMetric }

type autoscaler struct {
	object
	Spec struct {
		ScaleTargetRef           owner
		MinReplicas, MaxReplicas int
		Metrics                  []metric
	}
	Status struct{ CurrentReplicas int }
}

func (m metric) cpu() (resourceMetric, bool) {
	if m.Resource.Name == "cpu" {
		return m.Resource, true
	}
	return m.ContainerResource, m.ContainerResource.Name == "cpu"
}

func (a *autoscaler) canGrow() bool {
	return !a.ignored() && a.Status.CurrentReplicas < a.Spec.MaxReplicas
}

func (a *autoscaler) needsVisits() bool {
	known := slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"}, a.Spec.ScaleTargetRef.Kind)
	return !a.ignored() && a.Status.CurrentReplicas > max(a.Spec.MinReplicas, 1) ||
		a.canGrow() && (!known || slices.ContainsFunc(a.Spec.Metrics, func(m metric) bool { _, ok := m.cpu(); return !ok }))
}

// scales finds a Deployment's pods by the name of their ReplicaSet, which is its own and a hash.
func (a *autoscaler) scales(p *pod) bool {
	return p.Metadata.Namespace == a.Metadata.Namespace && slices.ContainsFunc(p.Metadata.OwnerReferences, func(o owner) bool {
		hash := strings.LastIndex(o.Name, "-")
		return o == a.Spec.ScaleTargetRef || o.Kind == "ReplicaSet" && hash > 0 && a.Spec.ScaleTargetRef == owner{"Deployment", o.Name[:hash]}
	})
}

// target is the use of a pod that the autoscaler aims for, or 0 if it has none for CPU.
func (a *autoscaler) target(p *pod) (least cores) {
	for _, m := range a.Spec.Metrics {
		cpu, ok := m.cpu()
		target := cpu.Target.AverageValue
		for _, c := range p.Spec.Containers {
			if cpu.Container == "" || cpu.Container == c.Name {
				target += c.Resources.Requests.CPU * cores(cpu.Target.AverageUtilization) / 100
			}
		}
		if ok && target > 0 && (least == 0 || target < least) {
			least = target
		}
	}
	return least
}

// Scaled is this node's share of a workload that an autoscaler can add pods to.
type Scaled struct {
	// Name is the autoscaler's.
	Name     string
	Replicas int
	PodUIDs  []string
	// Limit is the number of cores, for these pods together, above which it would.
	Limit float64
}

// Scaled lists the workloads that are scaled by their use of CPU.
func (c *Cache) Scaled() []Scaled {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []Scaled
	for _, a := range c.autoscalers.rows {
		scaled := Scaled{Name: a.name(), Replicas: a.Status.CurrentReplicas}
		for uid, p := range c.pods.rows {
			if a.canGrow() && p.Spec.NodeName == c.config.Node && !p.finished() && a.scales(p) {
				scaled.PodUIDs = append(scaled.PodUIDs, uid)
				scaled.Limit += float64(a.target(p)) * tolerance
			}
		}
		if scaled.Limit > 0 {
			all = append(all, scaled)
		}
	}
	return all
}
