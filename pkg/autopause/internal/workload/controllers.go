package workload

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
)

// unseenLimit is how long a controller is remembered whose pod is not in the cache.
const unseenLimit = time.Minute

// InPodRange reports whether an address is a pod's own. A node has the first one of its range.
func InPodRange(addr netip.Addr) bool { return traffic.Pods.Contains(addr) && addr.As4()[3] != 1 }

// UIDs lists the pods' UIDs.
func UIDs(pods []Pod) []string {
	uids := make([]string, len(pods))
	for i, pod := range pods {
		uids[i] = pod.UID
	}
	return uids
}

// AddController records that a pod has watched the API or taken part in an election. It stays one for life.
func (c *Cache) AddController(uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controllers[uid] = time.Now()
}

// SetControllers replaces what AddController has recorded.
func (c *Cache) SetControllers(uids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.controllers)
	for _, uid := range uids {
		c.controllers[uid] = time.Now()
	}
}

// Controllers lists their UIDs.
func (c *Cache) Controllers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.controllers, func(uid string, added time.Time) bool {
		return c.pods.err == nil && c.pods.rows[uid] == nil && time.Since(added) > unseenLimit
	})
	return slices.Sorted(maps.Keys(c.controllers))
}

// AllToFreeze lists the UIDs of the pods, on any node, that freeze with the control plane.
func (c *Cache) AllToFreeze() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var uids []string
	for uid, p := range c.pods.rows {
		if !p.finished() && c.identity(p).Freezes {
			uids = append(uids, uid)
		}
	}
	slices.Sort(uids)
	return uids
}
