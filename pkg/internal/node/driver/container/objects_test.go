//go:build unix

package container

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestAContainerThatShowsLateIsTheNodesOnlyWithItsLabel(t *testing.T) {
	for id, ours := range map[string]bool{"ours": true, "theirs": false} {
		d, _ := fakeDocker(t, `if [ ! -e "$log" ]; then touch "$log"; echo 'Error: No such container: dev' >&2; exit 1; fi
echo '[{"Name": "/dev", "Config": {"Labels": {"`+labelID+`": "`+id+`"}}}]'`)
		d.Profile = &profile.Profile{ID: "ours"}
		c, err := d.findLatecomer(t.Context(), &profile.Node{Name: "dev"})
		if (c != nil) != ours || fault.Is(err, fault.NameTaken) == ours {
			t.Errorf("%s: got %v, %v", id, c, err)
		}
	}
}

func TestAReservedNameWithNoContainerIsBlamedOnNobody(t *testing.T) {
	d, _ := fakeDocker(t, `echo 'Error: No such container: dev' >&2; exit 1`)
	synctest.Test(t, func(t *testing.T) {
		_, err := d.findLatecomer(t.Context(), &profile.Node{Name: "dev"})
		if !fault.Is(err, fault.NameTaken) || !strings.Contains(err.Error(), "docker has reserved the name dev") {
			t.Errorf("got %v", err)
		}
	})
}
