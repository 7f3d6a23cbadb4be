package apply

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// This file tells the user's writes from the controllers'. The server records only the name of the
// program that wrote a field, so a name that is known to be neither is judged by what it wrote.

// usersTools start the names of the programs with which people change objects. The last three are what a browser and a desktop app send.
var usersTools = []string{"kubectl", "k9s", "curl", "terraform", "hashicorp", "pulumi", "kapp", "tilt", "skaffold", "headlamp", "dashboard", "lens", "freelens", "mozilla", "electron", "node-fetch"}

var (
	replicasPath = fieldpath.MakePathOrDie("spec", "replicas")
	labelPath    = fieldpath.MakePathOrDie("metadata", "labels", layout.AddonLabel)
)

// isUsers reports whether a write is the user's. was is the value that the addon has given the field.
func isUsers(m *member, entry metav1.ManagedFieldsEntry, path fieldpath.Path, was any) bool {
	program := strings.ToLower(entry.Manager)
	if slices.ContainsFunc(usersTools, func(tool string) bool { return strings.HasPrefix(program, tool) }) {
		return true
	}
	// Controllers scale, fill in and add. They have no reason to replace another value.
	return !isZero(was) && !strings.HasPrefix(program, "kube-") && !isFilledIn(m) && !path.Equals(replicasPath)
}

// bookkeepingKeys are the labels and annotations that tools write as they go, and those that must stay the addon's.
var bookkeepingKeys = []string{
	"kubectl.kubernetes.io/last-applied-configuration", restartAnnotation, "kubernetes.io/change-cause", "deployment.kubernetes.io/revision",
	"deprecated.daemonset.template.generation", layout.AddonLabel, digestAnnotation, configAnnotation,
}

// isContent is false for the fields that say nothing of what an object does.
func isContent(path fieldpath.Path) bool {
	name := func(i int) string {
		if i >= len(path) || path[i].FieldName == nil {
			return ""
		}
		return *path[i].FieldName
	}
	if name(0) == "metadata" && name(1) != "labels" && name(1) != "annotations" {
		return false
	}
	return name(0) != "status" && !slices.Contains(bookkeepingKeys, name(len(path)-1))
}

// isOurs reports whether an entry is of dozekube, or of the program that applies the object for it.
func isOurs(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager || entry.Manager == applyOptions.FieldManager
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := &fieldpath.Set{}
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(bytes.NewReader(entry.FieldsV1.Raw)) // The server has written it.
	}
	return set
}
