package testcluster

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/internal/testos"
)

func TestOptionsThatAreLeftOutLeaveRoomForVariables(t *testing.T) {
	if got := (Options{}).args(); !slices.Equal(got, []string{"run", "--hold"}) {
		t.Errorf("got %q", got)
	}
	got := Options{File: "-odd name.yaml", Addons: []string{"a", "b"}, Spares: 2, Flags: []string{"--nodes", "2"}}.args()
	if want := []string{"--file=-odd name.yaml", "--addons=a,b", "--spares=2", "--nodes", "2"}; !slices.Equal(got[2:], want) {
		t.Errorf("got %q", got)
	}
}

// A user's module chooses its own versions of Kubernetes' libraries, with which the rest of dozekube may not compile.
func TestLinksNothingOfDozekubeThatNeedsThoseLibraries(t *testing.T) {
	testos.NeedProgram(t, "go")
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		if strings.HasPrefix(line, module+"/pkg/internal") && strings.Contains(line, "k8s.io") {
			t.Error(line)
		}
	}
}

func TestTheSourceIsFoundWithoutThePathsInTheBinary(t *testing.T) {
	testos.NeedProgram(t, "go")
	want, err := sourceDir(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := listedDir(t.Context(), nil); got != want || !exists(filepath.Join(got, "go.mod")) {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
}
