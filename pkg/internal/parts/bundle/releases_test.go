package bundle

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestAClusterKeepsThePartsItWasMadeWith(t *testing.T) {
	defer func(parts profile.Parts) { CurrentParts = parts }(CurrentParts)
	recorded := profile.Parts{Etcd: "v3.6.20", Containerd: "v2.4.0", Runc: "v1.6.0", Crictl: "v1.35.0", CNI: "v1.10.0"}
	CurrentParts = profile.Parts{Etcd: "v9.0.0", Containerd: "v9.0.0", Runc: "v9.0.0", Crictl: "v9.0.0", CNI: "v9.0.0"}
	var got []string
	for _, r := range releases("v1.34.3", recorded, "amd64") {
		if r.project != kubernetes && strings.Contains(r.address, "/"+r.version+"/") {
			got = append(got, r.version)
		}
	}
	if want := "v3.6.20 v2.4.0 v1.6.0 v1.35.0 v1.10.0"; strings.Join(got, " ") != want {
		t.Errorf("a newer release gives %q, want %s", got, want)
	}
}
