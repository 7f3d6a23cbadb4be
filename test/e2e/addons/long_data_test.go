//go:build unix && long

package addons

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongClaimsInTrouble(t *testing.T) {
	r := newRig(t)
	const file = "apiVersion: dozekube.io/v1\n"
	r.write("with.yaml", file+"addons: {ledger: {source: ./ledger.yaml}}\n")
	r.write("without.yaml", file)
	r.Start("-f", "with.yaml")
	r.Kubectl("exec", "ledger-0", "--", "sh", "-c", "printf precious >/data/file")
	size := 1
	grow := func(r rig) {
		r.replace("ledger.yaml", fmt.Sprint(": ", size, "Gi"), fmt.Sprint(": ", size+1, "Gi"))
		size++
	}
	kept := func(r rig, size int) {
		r.T.Helper()
		r.equal("the data", r.kubectl("exec ledger-0 -- cat /data/file"), "precious")
		r.equal("the template", r.kubectl("get statefulset/ledger -o jsonpath={.spec.volumeClaimTemplates[0].spec.resources.requests.storage}"), fmt.Sprint(size, "Gi"))
		r.lacks(r.kubectl("get pvc -o yaml"), "dozekube.io/shield")
	}

	r.step("start -f says what it would recreate, running or stopped, and keeps the data", func(r rig) {
		grow(r)
		const recreated = "StatefulSet default/ledger would be recreated."
		r.contains(r.Must(words("start -f with.yaml --dry-run")...), recreated, "PersistentVolumeClaim default/data-ledger-0")
		r.Must("stop")
		r.contains(r.Must(words("start -f with.yaml --dry-run")...), recreated)
		r.Start("-f", "with.yaml")
		kept(r, size)
	})

	r.step("an addon that is dropped from the file leaves its data", func(r rig) {
		r.Start("-f", "without.yaml")
		r.absent("statefulset/ledger")
		r.addons("enable ledger")
		kept(r, size)
	})

	r.step("a killed update can be finished or taken back", func(r rig) {
		grow(r)
		whole := harness.Time(func() { r.addons("update ledger") })
		const kills = 12
		for i := range kills {
			working := size
			grow(r)
			cmd := r.Command(words("addons update ledger")...)
			if err := cmd.Start(); err != nil {
				r.T.Fatal(err)
			}
			// The steps come thickest at the start. The rest is a wait for the pods.
			time.Sleep(whole * time.Duration(i*i) / (kills * kills))
			_ = cmd.Process.Signal([]os.Signal{os.Kill, os.Interrupt, os.Kill}[i%3])
			_ = cmd.Wait()
			if i%2 == 0 && !strings.Contains(r.addons("update ledger --dry-run"), "up to date") {
				r.addons("enable ledger")
				kept(r, working)
			}
			r.addons("update ledger")
			kept(r, size)
			r.is("ledger", "enabled")
		}
	})

	r.step("a finalizer that deletes a claim does not delete its data", func(r rig) {
		r.kubectl(`patch book/main --type=merge -p {"metadata":{"finalizers":["example.test/tidy"]}}`)
		disabled := make(chan harness.Result)
		go func() { disabled <- r.Run(words("addons disable ledger")...) }()
		r.kubectl("wait --timeout=5m --for=jsonpath={.metadata.deletionTimestamp} book/main")
		r.kubectl("delete --wait=false pvc/data-ledger-0")
		r.kubectl(`patch book/main --type=merge -p {"metadata":{"finalizers":null}}`)
		r.contains((<-disabled).Stderr, "Its data is kept in PersistentVolume", "Disabled ledger.")
		r.addons("enable ledger")
		kept(r, size)
	})
}
