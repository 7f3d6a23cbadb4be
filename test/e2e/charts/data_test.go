package charts

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// claimsOutliveTheirRelease has a claim that goes with its StatefulSet, one that is a hook, and one that an upgrade drops.
func claimsOutliveTheirRelease(_ *testing.T, h *harness.H) {
	must(h, os.CopyFS(filepath.Join(h.Dir, "ledger"), os.DirFS("testdata/ledger")))
	h.Must("addons", "add", "ledger")
	h.Must("addons", "enable", "ledger")
	h.Kubectl("exec", "ledger-0", "--", "sh", "-c", "echo precious >/data/file")
	list := func() string {
		return h.Kubectl("get", "pvc", "data-ledger-0", "backups", "spare", "--ignore-not-found", "-o", "jsonpath={.items[*].metadata.uid}{.items[*].metadata.deletionTimestamp}")
	}
	claims := list()
	kept := func(template string) {
		h.T.Helper()
		want(h, list(), claims)
		want(h, h.Kubectl("exec", "ledger-0", "--", "cat", "/data/file"), "precious")
		want(h, h.Kubectl("get", "statefulset/ledger", "-o", "jsonpath={.spec.volumeClaimTemplates[0].spec.resources.requests.storage}"), template)
	}

	// The user's own helm takes off all that marks the objects.
	helm(h, "upgrade", "ledger", "ledger", "--no-hooks")
	failed := h.Fails(10, []string{"addons", "configure", "ledger", "--set", "size=2Gi,spare=false,label=not valid"}, "was undone")
	kept("1Gi")
	has(h, failed.Stderr, "Recreating StatefulSet default/ledger", "post-upgrade")

	has(h, h.Must("addons", "configure", "ledger", "--set", "size=2Gi", "--dry-run"), "StatefulSet default/ledger would be recreated.", "PersistentVolumeClaim default/data-ledger-0")
	has(h, h.Must("addons", "configure", "ledger", "--set", "spare=false", "--dry-run"), "!recreated")
	has(h, succeeds(h, "addons", "configure", "ledger", "--set", "size=2Gi,spare=false"), "Recreating StatefulSet default/ledger")
	kept("2Gi")

	has(h, succeeds(h, "addons", "disable", "ledger"), "Keeping PersistentVolumeClaim default/data-ledger-0", "Keeping PersistentVolumeClaim default/backups")
	want(h, h.Kubectl("get", "statefulsets,pods", "-o", "name"), "")
	want(h, list(), claims)
	has(h, h.Kubectl("get", "pv,pvc", "-o", "yaml"), "!ownerReferences", "!Retain", "!dozekube.io/shield")
	h.Must("addons", "enable", "ledger")
	kept("2Gi")
}
