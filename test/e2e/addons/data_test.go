//go:build unix

package addons

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func (r rig) replace(name, old, with string) {
	r.T.Helper()
	text, err := os.ReadFile(filepath.Join(r.Dir, name))
	if err != nil || !strings.Contains(string(text), old) {
		r.T.Fatalf("%s has no %q: %v", name, old, err)
	}
	r.write(name, strings.Replace(string(text), old, with, 1))
}

// addOwned makes an object as the controller of its owner would. The manifest has OWNER in place of its owners.
func (r rig) addOwned(owner, manifest string) {
	r.T.Helper()
	fields := words(r.Kubectl("get", owner, "-o", "jsonpath={.apiVersion} {.kind} {.metadata.name} {.metadata.uid}"))
	ref := fmt.Sprintf("[{apiVersion: %s, kind: %s, name: %s, uid: %q, controller: true}]", fields[0], fields[1], fields[2], fields[3])
	r.Apply(strings.Replace(manifest, "OWNER", ref, 1))
}

// claimsOutliveOwners has a StatefulSet whose retention policy deletes its claims, and a custom resource that owns one.
func claimsOutliveOwners(r rig) {
	r.Must(words("addons add ledger.yaml --name ledger")...)
	r.addons("enable ledger")
	for _, pod := range []string{"ledger-0", "ledger-1"} {
		r.Kubectl("exec", pod, "--", "sh", "-c", "printf "+pod+" >/data/file")
	}
	r.addOwned("book/main", "{apiVersion: v1, kind: ConfigMap, metadata: {name: index, ownerReferences: OWNER}}")
	r.addOwned("configmap/index", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: archive, ownerReferences: OWNER},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
	r.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, ownerReferences: [{apiVersion: example.test/v1, kind: Book, name: none, uid: none}]}}")
	const list = "get pvc archive data-ledger-0 data-ledger-1 --ignore-not-found -o jsonpath={.items[*].metadata.uid}{.items[*].metadata.deletionTimestamp}"
	claims := r.kubectl(list)
	kept := func(when string, pods ...string) {
		r.T.Helper()
		r.equal("the list of claims "+when, r.kubectl(list), claims)
		for _, pod := range pods {
			r.equal("the data of "+pod+" "+when, r.kubectl("exec "+pod+" -- cat /data/file"), pod)
		}
	}

	r.replace("ledger.yaml", "1Gi", "2Gi")
	dryRun := r.Must(words("addons update ledger --dry-run")...)
	r.addons("update ledger")
	kept("after a new claim template", "ledger-0", "ledger-1")
	r.contains(dryRun, "StatefulSet default/ledger would be recreated.", "PersistentVolumeClaim default/data-ledger-1")
	r.equal("the claim's size and owners", r.kubectl("get pvc data-ledger-0 -o jsonpath={.spec.resources.requests.storage},{.metadata.ownerReferences[?(@.kind=='Namespace')]}"), "2Gi,")

	// The server refuses the Book only after the StatefulSet has been recreated.
	r.replace("ledger.yaml", "2Gi", "3Gi")
	r.replace("ledger.yaml", "{name: main}}", "{name: main, labels: {a: not valid}}}")
	r.Fails(10, words("addons update ledger"), "was undone")
	kept("after a failed update", "ledger-0", "ledger-1")
	r.replace("ledger.yaml", "3Gi", "2Gi")
	r.replace("ledger.yaml", ", labels: {a: not valid}", "")

	r.replace("ledger.yaml", "replicas: 2", "replicas: 1")
	r.addons("update ledger")
	r.kubectl("wait --for=delete --timeout=5m pod/ledger-1")
	kept("with fewer replicas")

	// The garbage collector takes up to half a minute to learn of a new kind.
	r.kubectl("wait --for=delete --timeout=5m configmap/stray")
	r.contains(r.addons("disable ledger"), "Keeping PersistentVolumeClaim default/data-ledger-0", "Keeping PersistentVolumeClaim default/archive")
	r.absent("statefulset/ledger configmap/index crd/books.example.test")
	kept("after disable")
	r.lacks(r.kubectl("get pv,pvc -o yaml"), "ownerReferences:", "Retain", "dozekube.io/shield")

	r.replace("ledger.yaml", "replicas: 1", "replicas: 2")
	r.addons("update ledger")
	r.addons("enable ledger")
	kept("after enable", "ledger-0", "ledger-1")
}
