package release

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/deploy"
)

func TestWhichUnitsMayStop(t *testing.T) {
	for properties, want := range map[string]bool{
		"KillSignal=9\nBoundBy=\nActiveState=active\n":                            true,
		"KillSignal=15\nBoundBy=\nActiveState=active\n":                           false,
		"KillSignal=9\nBoundBy=mine.service\nActiveState=active\n":                false,
		"KillSignal=9\nBoundBy=\nActiveState=inactive\n":                          false,
		"ExecStop={ path=/bin/true }\nKillSignal=9\nBoundBy=\nActiveState=active": false,
	} {
		if _, err := stoppable("Id=" + apiServer + "\n" + properties); (err == nil) != want {
			t.Errorf("%q: got %v", properties, err)
		}
	}
}

func TestTheNodesUnitsCanBeStoppedWhileFrozen(t *testing.T) {
	for _, unit := range stateless {
		text, err := fs.ReadFile(deploy.Node(), "units/"+unit)
		if err != nil || !strings.Contains(string(text), `{{template "stateless"}}`) {
			t.Errorf("%s is not marked as stateless (%v)", unit, err)
		}
	}
}
