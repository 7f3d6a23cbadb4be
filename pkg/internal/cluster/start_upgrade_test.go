package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/transaction"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func TestWhichVersionsAStartRuns(t *testing.T) {
	var asked atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		fmt.Fprint(w, strings.NewReplacer("stable-", "v", "txt", "50").Replace(path.Base(r.URL.Path)))
	}))
	defer upstream.Close()
	t.Setenv(download.MirrorVariable, upstream.URL)
	const refused = "refused"
	for _, c := range []struct {
		// have is empty for a new cluster, and open is where an unfinished upgrade leads.
		have, open, wish string
		saved            bool
		want, note       string
		asks             int32
	}{
		{wish: "", want: string(bundle.DefaultMinor) + ".50", asks: 1},
		{wish: "v1.33", saved: true, want: "v1.33.50", asks: 1},
		{wish: "latest", want: "v1.38.50", asks: 1},
		{wish: "v1.39.1", want: "v1.39.1", note: "v1.39.1 is newer than this dozekube"},
		{have: "v1.33.4", wish: "v1.33"},
		{have: "v1.33.4", wish: "stable"},
		{have: "v1.39.1", wish: "latest"},
		{have: "v1.33.4", wish: "latest", note: "--kubernetes-version v1.38"},
		{have: "v1.33.4", wish: "v1.35", saved: true},
		{have: "v1.33.4", wish: "v1.33.9", want: "v1.33.9"},
		{have: "v1.33.4", wish: "v1.35", want: "v1.34.50 v1.35.50", asks: 2},
		{have: "v1.33.4", wish: "v1.35.0", want: "v1.34.50 v1.35.0", asks: 1},
		{have: "v1.38.0", wish: "v1.39", want: "v1.39.50", note: "v1.39.50 is newer than this dozekube", asks: 1},
		{have: "v1.33.4", wish: "v1.32", want: refused},
		{have: "v1.33.4", wish: "v1.33.3", want: refused},
		{have: "v1.33.4", open: "v1.34.3", wish: "stable", want: "v1.33.4 v1.34.3"},
		{have: "v1.33.4", open: "v1.34.3", wish: "v1.34", want: "v1.33.4 v1.34.3"},
		{have: "v1.33.4", open: "v1.33.9", wish: "v1.33", want: "v1.33.4 v1.33.9"},
		{have: "v1.33.4", open: "v1.34.3", wish: "v1.33", want: "v1.33.4"},
	} {
		var said strings.Builder
		s := &start{Target: scratch(t), tx: &transaction.Transaction{}, next: &profile.Profile{KubernetesVersion: c.have}}
		s.UI, s.Offline = ui.New(&said, &said), false
		if s.request.KubernetesVersion = (spec.Given[string]{Value: c.wish, Source: spec.FromFlag}); c.saved {
			s.request.KubernetesVersion.Source = spec.FromConfig
		}
		if c.have != "" {
			s.tx.Profile = s.next.Clone()
		}
		if c.open != "" {
			s.tx.Journal = journal.Journal{Phase: journal.Upgrading, Upgrade: journal.Upgrade{To: c.open}}
		}
		asked.Store(0)
		err := s.chooseVersions(t.Context())
		got := strings.Join(s.versions, " ")
		switch {
		case fault.Is(err, fault.Immutable):
			got = refused
		case err != nil:
			t.Fatal(err)
		case c.have == "":
			got = s.next.KubernetesVersion
		}
		if note := said.String(); got != c.want || asked.Load() != c.asks || !strings.Contains(note, c.note) || strings.Count(note, "\n") != min(len(c.note), 1) {
			t.Errorf("%+v: got %q after %d requests, and it said %q", c, got, asked.Load(), note)
		}
	}
}
