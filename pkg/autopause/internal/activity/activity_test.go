package activity

import (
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
	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

type rig struct {
	*Observer
	t                    *testing.T
	file                 *os.File
	touches, controllers []string
}

func (r *rig) PodAt(netip.Addr) workload.Pod { return r.PodWithUID("by-address") }
func (r *rig) AddController(uid string)      { r.controllers = append(r.controllers, uid) }
func (r *rig) PodWithUID(uid string) workload.Pod {
	return workload.Pod{UID: uid, Name: uid, Ignored: uid == "ignored"}
}

func newRig(t *testing.T) *rig {
	file, err := os.Create(filepath.Join(t.TempDir(), "audit.log"))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, file: file}
	r.Observer = New(audit.Follow(file.Name()), r, func(c countdown.Cause) { r.touches = append(r.touches, c.Name) })
	r.storeErr = nil
	t.Cleanup(func() { file.Close(); r.log.Close() })
	return r
}

// do plays one step: "change KEY", "wait DURATION", or "CLIENT VERB RESOURCE [QUERY]".
func (r *rig) do(step string) {
	time.Sleep(time.Millisecond)
	words := append(strings.Fields(step), "", "")
	who, stage := `"user":{"extra":{"authentication.kubernetes.io/pod-uid":["`+words[0]+`"]}}`, audit.Complete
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
	group := map[string]string{"leases": "coordination.k8s.io", "reviews": "authorization.k8s.io"}[words[2]]
	if _, err := fmt.Fprintf(r.file, `{%s,"stage":%q,"verb":%q,"requestURI":"/%s?%s","stageTimestamp":%q,"responseStatus":{"code":200},`+
		`"objectRef":{"apiGroup":%q,"resource":%[4]q,"namespace":"ns","name":"a"}}`+"\n",
		who, stage, words[1], words[2], words[3], time.Now().Format(time.RFC3339Nano), group); err != nil {
		r.t.Fatal(err)
	}
	r.Read()
}

func TestWhatIsActivity(t *testing.T) {
	const host = "host 10.89.0.1"
	for story, want := range map[string]struct{ touches, controllers []string }{
		"op watch pods":                                                {nil, []string{"op"}},
		"tokenless watch pods":                                         {nil, []string{"by-address"}},
		"standby get leases; op update leases":                         {nil, []string{"standby", "op"}},
		"op list pods; op update widgets; op create reviews":           {},
		"op create widgets dryRun=All":                                 {},
		"op create widgets":                                            {[]string{"pod op"}, nil},
		"op update widgets; change x.io/widgets/ns/a":                  {[]string{"pod op"}, nil},
		"change x.io/widgets/ns/a; op patch widgets; op patch widgets": {[]string{"pod op"}, nil},
		"change x.io/widgets/ns/a; wait 1m; op update widgets":         {},
		"change x.io/widgets/ns/b; op update widgets":                  {},
		"change x.io/widgets/ns/a; ignored update widgets":             {},
		"host list pods; host list pods; host list nodes":              {[]string{host, host}, nil},
		"host list pods; wait 3h; host list pods":                      {[]string{host, host}, nil},
		"host create reviews; host create reviews":                     {[]string{host}, nil},
		"host update leases; host update leases":                       {[]string{host, host}, nil},
		"host watch pods resourceVersion=1; wait 1h; host watch pods resourceVersion=2&timeoutSeconds=9": {[]string{host}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			for step := range strings.SplitSeq(story, ";") {
				r.do(step)
			}
			if !slices.Equal(r.touches, want.touches) || !slices.Equal(r.controllers, want.controllers) {
				t.Errorf("%s: activity of %q and controllers %q, want %q", story, r.touches, r.controllers, want)
			}
		})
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

		r.touches = nil
		r.SetState(OnlyAPI)
		if r.do("change configmaps/ns/b"); len(r.touches) != 1 {
			t.Errorf("a change under frozen controllers gave %q", r.touches)
		}
	})
}
