package manager

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func newManager(t testing.TB) *Manager {
	files := fstest.MapFS{}
	for name, spec := range map[string]string{
		"base": "default: true", "middle": "requires: [low, base]", "low": "", "top": "requires: [middle, low]",
		"rival": "conflicts: [low]", "hen": "requires: [egg]", "egg": "requires: [hen]", "orphan": "requires: [nothing]",
		"app": `images: {Server: busybox}
status: {command: [cat], match: {pace: Pace, hosts: Hosts, count: Count}}
settings:
  - {name: text, description: x}
  - {name: pace, type: duration, default: 1m, description: x}
  - {name: count, type: int, default: 10000000, description: x}
  - {name: hosts, type: list, description: x}
  - {name: password, type: secret, required: true, pattern: "[a-z0-9]+", description: x}`,
	} {
		files[name+"/addon.yaml"] = &fstest.MapFile{Data: []byte("name: " + name + "\ndescription: x\n" + spec + "\n")}
	}
	files["app/manifests/a.yaml.tmpl"] = &fstest.MapFile{Data: []byte(
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {auth: {{ printf "me:%s" .Values.password | b64 | quote }}, text: {{ .Values.text | quote }} }}`)}
	files["app/files/etc/app.tmpl"] = &fstest.MapFile{Data: []byte("{{ .Values.password | upper }}\n")}
	p := &profile.Profile{Name: "test", ID: "id", Nodes: []profile.Node{{Name: "test", Role: profile.ControlPlane}}}
	env := session.Env{Dirs: home.Dirs{Home: t.TempDir()}, UI: ui.Discard()}
	return New(session.New(env, p, nil), addon.NewCatalog(files, env.Dirs.Addons()), nil)
}

func mustPlan(t *testing.T, m *Manager, change Change) *Plan {
	t.Helper()
	plan, err := m.Plan(change)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func settings(pairs ...string) map[string]map[string]profile.Value {
	var change Change
	for pair := range slices.Chunk(pairs, 2) {
		change.Set("app", pair[0], profile.Value{Text: pair[1]})
	}
	return change.Values
}

func TestPlanEnablesRequirementsThatAreOff(t *testing.T) {
	m := newManager(t)
	plan := mustPlan(t, m, Change{Enable: []string{"top"}})
	if want := []string{"low", "middle", "top"}; !slices.Equal(plan.enable, want) {
		t.Errorf("enables %v, want %v", plan.enable, want)
	}
	if m.cluster.Profile.Addons != nil {
		t.Errorf("planning changed the profile: %v", m.cluster.Profile.Addons)
	}
	plan.Record(false)
	if state, _ := StateOf(m.catalog, m.cluster.Profile, "low"); state != Enabled {
		t.Errorf("low is %s", state)
	}
	mustPlan(t, m, Change{Disable: []string{"low", "middle", "top"}})
}

func TestPlanRefuses(t *testing.T) {
	for _, test := range []struct {
		first  string
		change Change
		exit   int
		want   string
	}{
		{"middle", Change{Disable: []string{"base"}}, 11, "middle requires base"},
		{"low", Change{Enable: []string{"rival"}}, 11, "rival conflicts with low"},
		{"rival", Change{Enable: []string{"top"}}, 11, "low conflicts with rival"},
		{"", Change{Enable: []string{"rival", "low"}}, 11, "rival conflicts with low"},
		{"", Change{Enable: []string{"hen"}}, 11, "hen -> egg -> hen"},
		{"", Change{Enable: []string{"orphan"}}, 14, "orphan requires nothing"},
		{"", Change{Disable: []string{"bse"}}, 14, "bse"},
		{"", Change{Enable: []string{"app"}}, 14, "password"},
		{"", Change{Values: settings("pace", "5")}, 14, "pace"},
		{"", Change{Images: map[string]map[string]string{"app": {"Sever": ""}}}, 14, "Sever"},
	} {
		m := newManager(t)
		mustPlan(t, m, Change{Enable: strings.Fields(test.first)}).Record(false)
		before := m.cluster.Profile.Clone()
		_, err := m.Plan(test.change)
		if err == nil || fault.From(err).Kind.Exit != test.exit || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want exit %d and %q", test.change, err, test.exit, test.want)
		}
		if !reflect.DeepEqual(before, m.cluster.Profile) {
			t.Errorf("%+v changed the profile", test.change)
		}
	}
}

func TestAnAddonThatIsOffTakesSettingsOneAtATime(t *testing.T) {
	plan := mustPlan(t, newManager(t), Change{Values: settings("text", "a")})
	if len(plan.up) != 0 || plan.Dormant() != "app" {
		t.Errorf("applies %v, dormant %q", plan.up, plan.Dormant())
	}
}

func TestAnAddonWhoseFolderIsGoneShowsAndCanBeDisabled(t *testing.T) {
	m := newManager(t)
	p := m.cluster.Profile
	setEntry(p, "gone", profile.Addon{Enabled: new(true)})
	if state, _ := StateOf(m.catalog, p, "gone"); state != Failed || !slices.Contains(Names(m.catalog, p), "gone") {
		t.Errorf("it is %s in %v", state, Names(m.catalog, p))
	}
	mustPlan(t, m, Change{Disable: []string{"gone"}}).Record(false)
	if slices.Contains(Names(m.catalog, p), "gone") {
		t.Error("it is still listed")
	}
}

func wholeDiff(t *testing.T, plan *Plan) string {
	t.Helper()
	parts, err := plan.Diff(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	text, _ := parts.Text(true)
	return string(parts.Summary()) + string(text)
}

func TestDiffMasksSecretsInEveryEncoding(t *testing.T) {
	m := newManager(t)
	diff := func(change Change, parts ...string) string {
		plan := mustPlan(t, m, change)
		out := wholeDiff(t, plan)
		for _, part := range parts {
			if !strings.Contains(out, part) {
				t.Errorf("want %q in:\n%s", part, out)
			}
		}
		for _, secret := range []string{"hunter2", "swordfish"} {
			for _, form := range []string{secret, strings.ToUpper(secret), base64.StdEncoding.EncodeToString([]byte("me:" + secret))} {
				if strings.Contains(out, form) {
					t.Errorf("%q shows in:\n%s", form, out)
				}
			}
		}
		plan.Record(false)
		return out
	}
	diff(Change{Enable: []string{"app"}, Values: settings("password", "hunter2")}, "+kind: ConfigMap", "+enabled: true", "nodes/test/etc/app")
	diff(Change{Values: settings("password", "swordfish")}, "+  password: '******** (changed)'", "+  auth: '******** (changed)'", "+******** (changed)\n")
	if out := diff(Change{Values: settings("text", "new")}, "+  text: new"); strings.Contains(out, "changed") {
		t.Errorf("the secret is the same, but:\n%s", out)
	}
	if out := diff(Change{Values: settings("text", "new")}); out != "" {
		t.Errorf("nothing changes, but:\n%s", out)
	}
}

func TestDiffMasksWhatCameByReference(t *testing.T) {
	m := newManager(t)
	mustPlan(t, m, Change{Enable: []string{"app"}, Values: settings("password", "x", "text", "first-motto", "count", "4711")}).Record(false)
	m.cluster.Profile.Listed.Addons = map[string]profile.ListedAddon{"app": {Settings: map[string]profile.Reference{"text": {Variable: "A"}, "count": {File: "b"}}}}
	text := wholeDiff(t, mustPlan(t, m, Change{Values: settings("text", "second-motto", "count", "4712")}))
	if strings.Contains(text, "motto") || strings.Contains(text, "471") || strings.Count(text, "(changed)") != 3 {
		t.Errorf("got:\n%s", text)
	}
}
