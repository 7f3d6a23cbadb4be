package workload

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Pod identifies a pod.
type Pod struct {
	// UID is empty if only its address is known.
	UID string
	// Name is "namespace/name".
	Name string
	// Label is its value of layout.AutoPauseLabel.
	Label string
	// Ignored pods neither wake the cluster nor keep it awake. A Tended one is restarted and probed all the same.
	Ignored, Tended bool
	// Freezes says that it freezes with the control plane, as a controller or by its label.
	Freezes bool
	// Scheduled says that a CronJob is behind it, and Static that a file on its node is.
	Scheduled, Static bool
	// HasClaim says that it keeps data in a persistent volume.
	HasClaim bool
	// OnNodesNetwork says that Addr is the node's own.
	OnNodesNetwork bool
	// OtherAddr is the second of a pod that has both families.
	Addr, OtherAddr netip.Addr
	Node            string
}

// Container is a container that its pod's status gives as running.
type Container struct {
	Pod    Pod
	ID     string
	Checks []Check
}

func (p *pod) otherAddr() netip.Addr {
	if len(p.Status.PodIPs) < 2 {
		return netip.Addr{}
	}
	return p.Status.PodIPs[1].IP
}

// Addrs lists the addresses that the pod has reported.
func (p Pod) Addrs() []netip.Addr {
	return slices.DeleteFunc([]netip.Addr{p.Addr, p.OtherAddr}, func(addr netip.Addr) bool { return !addr.IsValid() })
}

func (c *Cache) identity(p *pod) Pod {
	label := p.Metadata.Labels.AutoPause
	_, controller := slices.BinarySearch(c.controllers, p.Metadata.UID)
	return Pod{
		UID: p.Metadata.UID, Name: p.name(), Label: label, Ignored: p.ignored(), Tended: p.tended(),
		Freezes: controller || label == layout.AutoPauseFreeze, Scheduled: p.scheduled, Static: p.ownedBy("Node"),
		HasClaim:       slices.ContainsFunc(p.Spec.Volumes, func(v volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }),
		OnNodesNetwork: p.Spec.HostNetwork, Addr: p.Status.PodIP, OtherAddr: p.otherAddr(), Node: p.Spec.NodeName,
	}
}

// AsClient is the reason that the pod's use of the API is.
func (p Pod) AsClient() sleep.Reason {
	reason := sleep.Because(sleep.Pod, "pod "+p.Name)
	if p.Scheduled {
		reason.Kind = sleep.Routine
	} else if p.UID != "" {
		reason.Object = reason.Name
	}
	return reason
}

// UIDs lists the pods' UIDs.
func UIDs(pods []Pod) []string {
	uids := make([]string, len(pods))
	for i, pod := range pods {
		uids[i] = pod.UID
	}
	return uids
}

// SetControllers says which pods freeze, by their UIDs.
func (c *Cache) SetControllers(uids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controllers = slices.Sorted(slices.Values(uids))
}

// Pods lists those that have not finished, by name.
func (c *Cache) Pods() []Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	var pods []Pod
	for _, p := range c.pods.rows {
		if !p.finished() {
			pods = append(pods, c.identity(p))
		}
	}
	slices.SortFunc(pods, func(a, b Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

// PodAt finds the pod with an address. One that has not reported its address yet is not ignored.
func (c *Cache) PodAt(addr netip.Addr) Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := Pod{Name: addr.String()}
	for _, p := range c.pods.rows {
		if (p.Status.PodIP == addr || addr.IsValid() && p.otherAddr() == addr) && !p.finished() {
			found = c.identity(p)
			if p.Metadata.DeletionTimestamp.IsZero() {
				break
			}
		}
	}
	return found
}

// PodWithUID finds a pod by its UID. An unknown one is not ignored.
func (c *Cache) PodWithUID(uid string) Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, ok := c.pods.rows[uid]; ok {
		return c.identity(p)
	}
	return Pod{UID: uid, Name: uid}
}

// Containers lists this node's containers that are meant to keep running.
func (c *Cache) Containers() []Container {
	var containers []Container
	c.eachLocal(func(p *pod) {
		for _, status := range p.running() {
			if _, id, ok := strings.Cut(status.ContainerID, "://"); ok && p.Metadata.DeletionTimestamp.IsZero() {
				containers = append(containers, Container{Pod: c.identity(p), ID: id, Checks: p.checks(status)})
			}
		}
	})
	return containers
}

// PodsToFreeze lists this node's pods that freeze with the control plane.
func (c *Cache) PodsToFreeze() []Pod {
	var pods []Pod
	c.eachLocal(func(p *pod) {
		if pod := c.identity(p); pod.Freezes {
			pods = append(pods, pod)
		}
	})
	return pods
}

// Ports lists, in order, the node ports and host ports that lead from this node to an app.
func (c *Cache) Ports() []uint16 {
	var ports []uint16
	c.eachLocal(func(p *pod) {
		for _, spec := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
			for _, port := range spec.Ports {
				ports = append(ports, port.HostPort)
			}
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.services.rows {
		for _, port := range s.Spec.Ports {
			ports = append(ports, port.NodePort)
		}
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port uint16) bool { return port == 0 })
}

func (c *Cache) eachLocal(visit func(*pod)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods.rows {
		if p.Spec.NodeName == c.config.Node && !p.finished() {
			visit(p)
		}
	}
}
