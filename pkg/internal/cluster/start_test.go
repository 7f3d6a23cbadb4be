package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/addon"

	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/transaction"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func TestOnlyAFlagOrAVariableTurnsAutoPauseOn(t *testing.T) {
	for source, want := range map[spec.Source]bool{spec.FromConfig: false, spec.FromVariable: true, spec.FromFlag: true} {
		s := &start{
			Target: scratch(t), tx: &transaction.Transaction{}, catalog: addon.Open(home.Dirs{Home: t.TempDir()}),
			next:    &profile.Profile{Name: "dev", ID: "id", Driver: profile.Docker, Nodes: []profile.Node{{Name: "dev", Role: profile.ControlPlane}}},
			request: spec.Start{AutoPauseInterval: spec.Given[string]{Value: "2 min", Source: source}},
		}
		plan, err := s.planAddons()
		if err == nil {
			err = s.recordAddons(t.Context(), plan)
		}
		if err != nil {
			t.Fatal(err)
		}
		entry := s.next.Addons[sleepstate.Addon]
		if on := entry.Enabled != nil && *entry.Enabled; on != want || entry.Unfinished != want || entry.Values[intervalSetting].Text != "2m0s" {
			t.Errorf("source %d gave %+v", source, entry)
		}
	}
}

func scratch(t *testing.T) operation.Target {
	dir := t.TempDir()
	env := operation.Env{Dirs: home.Dirs{Home: filepath.Join(dir, "home"), Cache: filepath.Join(dir, "cache")}, UI: ui.Discard(), Offline: true}
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	return operation.Target{Env: env, Name: "dev"}
}

func TestADryRunNeedsNoCommandLineAndWritesNothing(t *testing.T) {
	target := scratch(t)
	plan, err := PreviewStart(t.Context(), target, spec.Start{SSH: spec.Login{Address: spec.Given[string]{Value: "box", Source: spec.FromFlag}}}, nil)
	if err != nil || !plan.IsNew || !strings.Contains(fmt.Sprint(plan.Differences), bundle.DefaultKubernetesVersion) {
		t.Errorf("got %+v: %v", plan, err)
	}
	if written, _ := os.ReadDir(filepath.Dir(target.Dirs.Home)); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}
