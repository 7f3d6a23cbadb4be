package claims

import (
	"encoding/json"
	"fmt"
	"testing"
)

func decoded[T any](t *testing.T, format string, args ...any) *T {
	t.Helper()
	var object T
	if err := json.Unmarshal(fmt.Appendf(nil, format, args...), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func TestWhatStartsTheProvisioner(t *testing.T) {
	c := &controller{provisioner: "ours", alias: "minikube"}
	for _, row := range []struct {
		provisioner, spec string
		want              bool
	}{
		{"ours", `"accessModes": ["ReadWriteOnce"]`, true},
		{"ours", `"accessModes": ["ReadWriteMany"], "volumeMode": "Block"`, true},
		{"ours", `"accessModes": ["ReadWriteMany"]`, false},
		{"ours", `"accessModes": ["ReadWriteOnce"], "volumeName": "pvc-1"`, false},
		{"minikube", `"accessModes": ["ReadWriteOnce"]`, false},
	} {
		if c.needsProvisioner(decoded[claim](t, `{"spec": {%s}}`, row.spec), &class{Provisioner: row.provisioner}) != row.want {
			t.Errorf("claim %+v", row)
		}
	}
	for _, row := range []struct {
		by, phase, policy string
		want              bool
	}{
		{"ours", "Released", "Delete", true},
		{"ours", "Released", "Retain", false},
		{"ours", "Bound", "Delete", false},
		{"another", "Released", "Delete", false},
	} {
		v := decoded[volume](t, `{"metadata": {"annotations": {%q: %q}}, "status": {"phase": %q}, "spec": {"persistentVolumeReclaimPolicy": %q}}`,
			provisionedBy, row.by, row.phase, row.policy)
		if c.isToDelete(v) != row.want {
			t.Errorf("volume %+v", row)
		}
	}
}
