package conduct

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

func TestWhichPodsFreeze(t *testing.T) {
	met := func(r Record, peer string, ago time.Duration) Record {
		r.Peers = map[string]time.Time{peer: time.Now().Add(-ago)}
		return r
	}
	lease := []string{"a/lease"}
	leader, standby, scraper := Record{Watches: true, Leases: lease}, Record{Leases: lease}, Record{Watches: true, Scrapes: true}
	operator := Record{Watches: true, Reconciles: true, Leases: lease}
	for name, c := range map[string]struct {
		records Records
		frozen  string
		busy    bool
	}{
		"an application that reloads its settings": {Records{"a": {WatchesConfig: true}}, "[]", false},
		"one that follows pods":                    {Records{"a": {Watches: true}}, "[]", false},
		"one with a leader":                        {Records{"a": {WatchesConfig: true, Leases: lease}, "b": standby}, "[]", false},
		"an operator and its standby":              {Records{"a": leader, "b": standby}, "[a b]", false},
		"an operator with no election":             {Records{"a": {Watches: true, Reconciles: true}}, "[a]", false},
		"a webhook":                                {Records{"a": {WatchesConfig: true, Hooked: true}}, "[a]", false},
		"a leader that once took a job":            {Records{"a": met(leader, "queue", 24*time.Hour), "b": standby}, "[]", false},
		"an operator that polls":                   {Records{"a": met(operator, Outside, time.Minute), "b": standby}, "[]", true},
		"one that has since rested":                {Records{"a": met(operator, Outside, Rest), "b": standby}, "[a b]", false},
		"one with a stream to the host":            {Records{"a": {Watches: true, Reconciles: true, ServedAt: time.Now()}}, "[]", true},
		"controllers that call each other":         {Records{"a": met(leader, "b", 0), "b": met(standby, "a", 0)}, "[a b]", false},
		"one that calls a busy one":                {Records{"a": met(leader, "b", 0), "b": met(Record{Watches: true, Reconciles: true}, Outside, 0)}, "[]", true},
		"Prometheus with only applications":        {Records{"a": met(scraper, "b", 0), "b": met(Record{}, "a", 0)}, "[]", false},
		"Prometheus with an operator":              {Records{"a": met(scraper, "b", 0), "b": met(leader, "a", 0)}, "[a b]", false},
		"Prometheus with Kubernetes":               {Records{"a": {Watches: true, ReadsMetrics: true}}, "[a]", false},
		"a look at the metrics":                    {Records{"a": {ReadsMetrics: true}}, "[]", false},
		"labels":                                   {Records{"run": leader, "freeze": met(Record{}, Outside, 0), "ignore": {Watches: true, Reconciles: true}}, "[freeze]", false},
		"a database with an agent":                 {Records{"claim": operator}, "[]", false},
		"one on the node's network":                {Records{"node": operator}, "[]", false},
	} {
		var pods []workload.Pod
		for uid := range c.records {
			pods = append(pods, workload.Pod{UID: uid, Label: uid, Ignored: uid == "ignore" || uid == "freeze", HasClaim: uid == "claim", OnNodesNetwork: uid == "node"})
		}
		if v := Judge(pods, c.records); fmt.Sprint(v.UIDs()) != c.frozen || v.Busy != c.busy {
			t.Errorf("%s: %+v, want %s", name, v, c.frozen)
		}
	}
}

func TestALedgerAddsUpAndStaysSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ledger Ledger
		ledger.Note("a", Record{Watches: true})
		for i := range 3 * maxPeers {
			time.Sleep(time.Second)
			ledger.Merge(Records{"a": {Leases: []string{"one"}, Peers: map[string]time.Time{fmt.Sprint(100 + i): time.Now()}}, "gone": {}})
		}
		time.Sleep(2 * unseenLimit)
		ledger.Note("new", Record{})
		ledger.Keep([]workload.Pod{{UID: "a"}})
		records := ledger.Records()
		if a := records["a"]; len(records) != 2 || !a.Watches || len(a.Leases) != 1 || slices.Min(slices.Collect(maps.Keys(a.Peers))) != fmt.Sprint(100+2*maxPeers) {
			t.Errorf("it has %+v", records)
		}
	})
}
