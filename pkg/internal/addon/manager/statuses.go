package manager

import (
	"encoding/json"
	"maps"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// AskStatuses adds the status commands of the enabled addons, bar one, to each node's batch. They never
// wake the cluster and need no lock. Once the batches have run, reports has for each addon the object from
// the first node that answered. In a cluster of several nodes that gains the field "Nodes", which maps
// each of those that answered to its own object. A daemon that does not answer is left out.
func (m *Manager) AskStatuses(batches map[*session.Node]*remote.Batch, except string) (reports func() map[string]json.RawMessage) {
	c := m.cluster
	answers := map[string]map[*session.Node]*remote.Result{}
	for _, a := range m.catalog.All() {
		if a.Status == nil || a.Name == except || !a.Enabled(c.Profile) {
			continue
		}
		answers[a.Name] = map[*session.Node]*remote.Result{}
		for _, n := range c.Nodes {
			if a.RunsOn(n.Role) {
				answers[a.Name][n] = batches[n].Add("exec timeout 10 " + remote.Quote(a.Status.Command...) + " 2>/dev/null")
			}
		}
	}
	return func() map[string]json.RawMessage {
		statuses := map[string]json.RawMessage{}
		for name, byNode := range answers {
			if report := mergeReports(c.Nodes, byNode); report != nil {
				statuses[name] = report
			}
		}
		return statuses
	}
}

func mergeReports(nodes []*session.Node, answers map[*session.Node]*remote.Result) json.RawMessage {
	var merged map[string]json.RawMessage
	byNode := map[string]map[string]json.RawMessage{}
	for _, n := range nodes {
		var fields map[string]json.RawMessage
		if answer := answers[n]; answer == nil || answer.Err != nil || json.Unmarshal([]byte(answer.Text), &fields) != nil || fields == nil {
			continue
		}
		if byNode[n.Name] = fields; merged == nil {
			merged = maps.Clone(fields)
		}
	}
	if merged == nil {
		return nil
	}
	// What was read as JSON can be written as JSON.
	if len(nodes) > 1 {
		merged["Nodes"], _ = json.Marshal(byNode)
	}
	report, _ := json.Marshal(merged)
	return report
}
