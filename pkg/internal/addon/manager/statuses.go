package manager

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Statuses runs the status commands of the enabled addons, bar one. It never wakes the
// cluster and needs no lock. Each result is the object from the first node that
// answered. In a cluster of several nodes it gains the field "Nodes", which maps
// each of those that answered to its own object. A daemon that does not answer is
// left out. The error names the nodes that could not be reached, and the result
// holds the rest all the same.
func (m *Manager) Statuses(ctx context.Context, except string) (map[string]json.RawMessage, error) {
	c := m.cluster
	var (
		mu      sync.Mutex
		answers = map[string]map[string]map[string]json.RawMessage{}
	)
	var asked []*addon.Addon
	for _, a := range m.catalog.All() {
		if a.Status != nil && a.Name != except && a.Enabled(c.Profile) {
			asked, answers[a.Name] = append(asked, a), map[string]map[string]json.RawMessage{}
		}
	}
	if len(asked) == 0 {
		return nil, nil
	}
	err := c.EachNode(func(n *session.Node) error {
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		var wg sync.WaitGroup
		for _, a := range asked {
			if !a.RunsOn(n.Role) {
				continue
			}
			wg.Go(func() {
				var fields map[string]json.RawMessage
				out, err := remote.Output(ctx, conn, "exec timeout 10 "+remote.Quote(a.Status.Command...))
				if err == nil && json.Unmarshal(out, &fields) == nil && fields != nil {
					mu.Lock()
					defer mu.Unlock()
					answers[a.Name][n.Name] = fields
				}
			})
		}
		wg.Wait()
		return nil
	})

	statuses := map[string]json.RawMessage{}
	for name, byNode := range answers {
		for _, n := range c.Nodes {
			if byNode[n.Name] == nil {
				continue
			}
			merged := maps.Clone(byNode[n.Name])
			var nodesErr, marshalErr error
			if len(c.Nodes) > 1 {
				merged["Nodes"], nodesErr = json.Marshal(byNode)
			}
			statuses[name], marshalErr = json.Marshal(merged)
			err = errors.Join(err, nodesErr, marshalErr)
			break
		}
	}
	return statuses, err
}
