package bundle

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// nextMinor is the one that is only tried.
var nextMinor = minorWish(Latest.Minor().number() + 1)

func (m *mirror) announce(minor Wish, text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files["/dl.k8s.io/release/stable-"+string(minor[1:])+".txt"] = []byte(text)
}

func fillWith(t *testing.T, o Options, releases ...string) {
	t.Helper()
	for _, o.KubernetesVersion = range releases {
		addStandIns(t, o)
	}
}

func wantReleases(t *testing.T, o Options, wishes []Wish, want ...string) {
	t.Helper()
	if got, err := Resolve(t.Context(), o, wishes...); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v: got %v, %v, want %v", wishes, got, err, want)
	}
}

func TestParseWish(t *testing.T) {
	next, afterNext := string(nextMinor), string(minorWish(nextMinor.number()+1))
	for text, want := range map[string]string{
		"v1.34.3": "v1.34.3", "1.32.0": "v1.32.0", "1.38.0": "v1.38.0", "1.34": "v1.34", "v1.38": "v1.38", "stable": "stable", "Latest": "latest",
		next: next, next + ".1": next + ".1", afterNext: "", afterNext + ".0": "",
		"": "", "1": "", "v1": "", "1.31": "", "1.31.9": "", "2.34.0": "", "1.34.03": "", "1.034": "", "1.34.+3": "", "1.34.-1": "", "1.34.": "",
		"1.34.3.1": "", "1.34.3-rc.1": "", "1.34.3/../..": "", "vv1.34.3": "", "1.34.3\n": "", "1.34.99999999999999999999": "",
	} {
		got, err := ParseWish(text)
		if string(got) != want || (want == "") != fault.Is(err, fault.BadValue) {
			t.Errorf("ParseWish(%q) = %q, %v, want %q", text, got, err, want)
		}
	}
	if nextMinor.IsKnown() || !Latest.IsKnown() || !Stable.IsKnown() || !Wish("v1.32.0").IsKnown() {
		t.Error("only the next minor version is unknown")
	}
}

func TestAMinorVersionIsUpstreamsNewestPatch(t *testing.T) {
	m := newMirror(t)
	o, said := options(t)
	fillWith(t, o, "v1.33.4")
	latest := Latest.Minor()
	m.announce("v1.33", "v1.33.21\r\n")
	m.announce(DefaultMinor, string(DefaultMinor)+".17")
	m.announce(latest, string(latest)+".17\n")
	m.announce(nextMinor, string(nextMinor)+".2")
	wantReleases(t, o, []Wish{"v1.33", Stable, Latest, nextMinor}, "v1.33.21", string(DefaultMinor)+".17", string(latest)+".17", string(nextMinor)+".2")
	m.requests()
	wantReleases(t, o, []Wish{"v1.33.2"}, "v1.33.2")
	if asked := m.requests(); len(asked) > 0 || said.Len() > 0 {
		t.Errorf("it asked for %v, and said %q", asked, said)
	}
}

func TestOfflineAMinorVersionIsTheNewestInTheCache(t *testing.T) {
	m := newMirror(t)
	o, said := options(t)
	o.Offline = true
	wantReleases(t, o, []Wish{Stable}, DefaultKubernetesVersion)
	if _, err := Resolve(t.Context(), o, nextMinor); !fault.Is(err, fault.PartsMissing) {
		t.Errorf("a version of which no release is known: %v", err)
	}

	fillWith(t, o, "v1.33.4", "v1.33.10", "v1.33.11", "v1.34.3", string(nextMinor)+".0")
	if err := os.Remove(filepath.Join(o.Dirs.Cache, "stand-in", "linux-amd64", "kubernetes-v1.33.11", "kubelet")); err != nil {
		t.Fatal(err)
	}
	wantReleases(t, o, []Wish{"v1.33", nextMinor}, "v1.33.10", string(nextMinor)+".0")
	if said.Len() > 0 {
		t.Errorf("it said %q", said)
	}
	wantReleases(t, o, []Wish{Stable, Latest}, "v1.34.3", "v1.34.3")
	if !strings.Contains(said.String(), "Using Kubernetes v1.34.3 from the cache") {
		t.Errorf("it said %q", said)
	}

	stable, latest := string(DefaultMinor)+".1", string(Latest.Minor())+".1"
	fillWith(t, o, stable, latest)
	o.Arch = ""
	wantReleases(t, o, []Wish{Stable, Latest}, stable, latest)
	if asked := m.requests(); len(asked) > 0 {
		t.Errorf("it asked for %v", asked)
	}
}

func TestABadAnswerLeavesTheChoiceToTheCache(t *testing.T) {
	defer func(with, without time.Duration) { patienceWithCache, patienceWithout = with, without }(patienceWithCache, patienceWithout)
	answer := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	const garbled, late = "names no release", "did not answer"
	m := newMirror(t)
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		cause  string
	}{
		"a portal's page":       {answer("<html>v1.33.9</html>"), garbled},
		"nothing":               {answer(""), garbled},
		"another minor version": {answer("v1.34.9"), garbled},
		"no patch":              {answer("v1.33"), garbled},
		"a word":                {answer("stable"), garbled},
		"a candidate":           {answer("v1.33.9-rc.1"), garbled},
		"a path":                {answer("v1.33.9/../../x"), garbled},
		"no such file":          {http.NotFound, "404"},
		"silence":               {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, late},
		"half an answer": {func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "v1.33.1")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}, late},
	} {
		t.Run(name, func(t *testing.T) {
			if patienceWithCache, patienceWithout = time.Minute, time.Minute; c.cause == late {
				patienceWithCache, patienceWithout = 50*time.Millisecond, 60*time.Millisecond
			}
			m.on(`stable-`, c.answer)
			o, said := options(t)
			wantReleases(t, o, []Wish{"v1.33"}, pinnedPatches()["v1.33"])
			if _, err := Resolve(t.Context(), o, nextMinor); !fault.Is(err, fault.Download) {
				t.Errorf("with nothing to fall back on: %v", err)
			}
			fillWith(t, o, "v1.33.4", "v1.34.3")
			said.Reset()
			wantReleases(t, o, []Wish{"v1.33"}, "v1.33.4")
			if text := said.String(); !strings.Contains(text, c.cause) || c.cause == late && !strings.Contains(text, "50ms") {
				t.Errorf("it said %q", text)
			}
		})
	}
}

func TestACachedReleaseTakesThePlaceOfOneThatCannotBeHad(t *testing.T) {
	m := newMirror(t)
	o, said := options(t)
	fillWith(t, o, "v1.33.4", "v1.34.10", "v1.34.3")
	m.on(`/kubelet$`, http.NotFound)
	for _, o.Offline = range []bool{false, true} {
		for _, c := range []struct {
			wish         Wish
			chosen, want string
		}{{Stable, DefaultKubernetesVersion, "v1.34.10"}, {"v1.33", "v1.33.20", "v1.33.4"}} {
			said.Reset()
			o.Wish, o.KubernetesVersion = c.wish, c.chosen
			if b := ensure(t, o); b.KubernetesVersion != c.want || !strings.Contains(said.String(), "Using Kubernetes "+c.want) {
				t.Errorf("%s, offline %v: got %s, and it said %q", c.wish, o.Offline, b.KubernetesVersion, said)
			}
		}
	}
	o.KubernetesVersion = "v1.35.1"
	for _, o.Wish = range []Wish{"", "v1.35", "v1.35.1"} {
		wantFault(t, o, fault.PartsMissing, "v1.35.1")
	}
}

func TestAClusterGetsThePatchesOfItsRunc(t *testing.T) {
	m := newMirror(t)
	o, said := options(t)
	both := []string{"amd64", "arm64"}
	now := CurrentParts.Runc
	old := now[:strings.LastIndex(now, ".")] + ".0"
	want := func(o Options, have, want string) {
		t.Helper()
		if got := PatchedRunc(t.Context(), o, profile.Parts{Runc: have}, both); got != want {
			t.Errorf("%s became %s, want %s", have, got, want)
		}
	}
	offline := o
	offline.Offline = true
	addStandIns(t, o)
	want(offline, old, old)
	for _, other := range []string{now, "v1.1.0", "v1.100.0"} {
		want(o, other, other)
	}
	if asked := m.requests(); len(asked) > 0 || said.Len() > 0 {
		t.Errorf("it asked for %v, and said %q", asked, said)
	}

	m.on(`runc.arm64$`, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	patience := runcPatience
	runcPatience = 100 * time.Millisecond
	want(o, old, old)
	if runcPatience = patience; !strings.Contains(said.String(), "keeps runc "+old) {
		t.Errorf("it said %q", said)
	}

	m.on("^$", nil)
	want(o, old, now)
	want(offline, old, now)
	for _, part := range ensure(t, o).Parts {
		if name := filepath.Base(part.NodePath); name == "runc" && part.Fixed || name == "etcd" && !part.Fixed {
			t.Errorf("%s: Fixed is %v", name, part.Fixed)
		}
	}
}
