package activity

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/audit"
	"github.com/dozekube/dozekube/pkg/autopause/internal/changes"
	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

type rig struct {
	*Observer
	t       *testing.T
	file    *os.File
	touches []string
	ledger  conduct.Ledger
}

func (r *rig) PodAt(netip.Addr) workload.Pod { return r.PodWithUID("by-address") }
func (r *rig) NoteChange(_, _, _ string)     {}
func (r *rig) PodWithUID(uid string) workload.Pod {
	return workload.Pod{UID: uid, Name: uid, Ignored: uid == "ignored", Freezes: uid == "op"}
}

func newRig(t *testing.T) *rig {
	file, err := os.Create(filepath.Join(t.TempDir(), "audit.log"))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, file: file}
	r.Observer = New(Config{Log: audit.Follow(file.Name()), Network: traffic.NetworkOf(layout.Network{}), Pods: r, Ledger: &r.ledger, Notify: func(reason sleep.Reason) {
		if reason.Kind != sleep.Change {
			r.touches = append(r.touches, reason.Name)
		}
	}})
	r.storeErr = nil
	t.Cleanup(func() { file.Close(); r.config.Log.Close() })
	return r
}

// do plays one step: "change KEY", "wait DURATION", or "CLIENT VERB RESOURCE [QUERY]".
func (r *rig) do(step string) {
	time.Sleep(time.Millisecond)
	words := append(strings.Fields(step), "", "")
	who, stage := `"user":{"extra":{"authentication.kubernetes.io/pod-uid":["`+words[0]+`"]}}`, audit.Stage("ResponseComplete")
	switch words[0] {
	case "change":
		r.onChange(changes.Change{Key: "/registry/" + words[1]})
		return
	case "wait":
		d, _ := time.ParseDuration(words[1])
		time.Sleep(d)
		r.Read()
		return
	case "asking":
		stage = audit.Received
		fallthrough
	case "host":
		who = `"sourceIPs":["10.89.0.1"]`
	case "tokenless":
		who = `"sourceIPs":["10.244.0.9"]`
	}
	resource, subresource, _ := strings.Cut(words[2], "/")
	group := map[string]string{"leases": "coordination.k8s.io", "reviews": "authorization.k8s.io"}[words[2]]
	if _, err := fmt.Fprintf(r.file, `{%s,"stage":%q,"verb":%q,"requestURI":"/%s?%s","stageTimestamp":%q,"responseStatus":{"code":200},`+
		`"objectRef":{"apiGroup":%q,"resource":%q,"subresource":%q,"namespace":"ns","name":"a"}}`+"\n",
		who, stage, words[1], words[2], words[3], time.Now().Format(time.RFC3339Nano), group, resource, subresource); err != nil {
		r.t.Fatal(err)
	}
	r.Read()
}

func TestWhatIsActivity(t *testing.T) {
	const host = "host 10.89.0.1"
	for story, want := range map[string][]string{
		"op watch pods; op list pods; op update widgets; op create reviews":                              nil,
		"standby get leases; op update leases":                                                           nil,
		"op create widgets dryRun=All":                                                                   nil,
		"op create widgets":                                                                              {"pod op"},
		"op update widgets; change x.io/widgets/ns/a":                                                    {"pod op"},
		"change x.io/widgets/ns/a; op patch widgets; op patch widgets":                                   {"pod op"},
		"change x.io/widgets/ns/a; wait 1m; op update widgets":                                           nil,
		"change x.io/widgets/ns/b; op update widgets":                                                    nil,
		"change x.io/widgets/ns/a; ignored update widgets; ignored list x":                               nil,
		"app list pods; app list pods; app list nodes":                                                   {"pod app", "pod app"},
		"tokenless list pods":                                                                            {"pod by-address"},
		"host list pods; host list pods; host list nodes":                                                {host, host},
		"host list pods; wait 3h; host list pods":                                                        {host, host},
		"host create reviews; host create reviews":                                                       {host},
		"host update leases; host update leases":                                                         {host, host},
		"host watch pods resourceVersion=1; wait 1h; host watch pods resourceVersion=2&timeoutSeconds=9": {host},
	} {
		synctest.Test(t, func(t *testing.T) {
			if r := newRig(t).tell(story); !slices.Equal(r.touches, want) {
				t.Errorf("%s: activity of %q, want %q", story, r.touches, want)
			}
		})
	}
}

func (r *rig) tell(story string) *rig {
	for step := range strings.SplitSeq(story, ";") {
		r.do(step)
	}
	return r
}

func TestWhatRequestsShowOfAPod(t *testing.T) {
	for story, want := range map[string]string{
		"op list pods; op update widgets; op patch pods/status": `{}`,
		"op watch configmaps":                    `{"WatchesConfig":true}`,
		"op watch pods; op patch widgets/status": `{"Watches":true,"Reconciles":true}`,
		"op get leases; op update leases":        `{"Leases":["ns/a"]}`,
		"op get nodes/proxy/metrics":             `{"ReadsMetrics":true}`,
	} {
		if got, err := json.Marshal(newRig(t).tell(story).ledger.Records()["op"]); err != nil || string(got) != want {
			t.Errorf("%s: the record is %s, %v", story, got, err)
		}
	}
}

func TestWorkThatIsGoingOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		expect := func(want ...string) {
			t.Helper()
			var got []string
			for _, reason := range r.Reasons() {
				got = append(got, reason.Name)
			}
			if !slices.Equal(got, want) {
				t.Errorf("the reasons are %q, want %q", got, want)
			}
		}
		r.do("asking list pods")
		expect()
		r.do("wait 2s")
		expect("host 10.89.0.1 is waiting for an answer")
		r.do("host list pods")
		expect()

		widget := func(p changes.Progress) {
			r.onChange(changes.Change{Key: "/registry/x.io/widgets/ns/a", Kind: "widget", Name: "ns/a", Progress: p})
		}
		widget(changes.NoStatus)
		expect()
		widget(changes.Finished)
		for progress, limit := range map[changes.Progress]time.Duration{changes.NoStatus: workload.StuckLimit, changes.Unfinished: workload.StartLimit} {
			widget(progress)
			time.Sleep(limit - time.Second)
			expect("widget ns/a is being reconciled")
			time.Sleep(time.Second)
			expect()
		}
	})
}
