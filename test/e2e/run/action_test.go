package run

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// action is action.yml.
type action struct {
	Inputs map[string]struct{ Default string }
	Runs   struct{ Steps []actionStep }
}

type actionStep struct {
	Name  string            `json:"name"`
	ID    string            `json:"id,omitempty"`
	If    string            `json:"if,omitempty"`
	Shell string            `json:"shell,omitempty"`
	Run   string            `json:"run,omitempty"`
	Uses  string            `json:"uses,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	With  map[string]string `json:"with,omitempty"`
}

func readAction(t *testing.T) (a action) {
	text, err := os.ReadFile(filepath.Join(harness.Root(), "action.yml"))
	if err == nil {
		err = yaml.Unmarshal(text, &a)
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// actionlint reads only the inputs and outputs of an action, so it also gets the steps as those of a workflow.
func TestTheActionPassesActionlint(t *testing.T) {
	h, a := harness.New(t), readAction(t)
	inputs := map[string]any{}
	for name := range a.Inputs {
		inputs[name] = map[string]string{"type": "string"}
	}
	workflow, err := yaml.Marshal(map[string]any{
		"on":   map[string]any{"workflow_call": map[string]any{"inputs": inputs}},
		"jobs": map[string]any{"action": map[string]any{"runs-on": "ubuntu-24.04", "steps": a.Runs.Steps}},
	})
	if err != nil {
		t.Fatal(err)
	}
	h.Save(map[string]string{"steps.yml": string(workflow)})
	lint := exec.Command(harness.Client(t, "actionlint"), "-shellcheck", harness.Client(t, "shellcheck"), filepath.Join(h.Dir, "steps.yml"))
	if lint.Dir = harness.Root(); harness.Finish(lint).Code != 0 {
		t.Error(lint.Stdout, lint.Stderr)
	}
}
