package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const kindModule = "sigs.k8s.io/kind@v0.33.0"

// BenchmarkKind is the part of BenchmarkMinikube that kind has commands for.
func BenchmarkKind(b *testing.B) {
	peer, dozekube := newKind(b), newDozekube(harness.New(b))
	ours, theirs := versusSamples{}, versusSamples{}
	for range sized(3, 1) {
		peer.create(theirs, func() {})
		peer.shell(peer.remove)
		dozekube.create(ours, func() {})
		dozekube.shell(dozekube.remove)
	}
	var rows [][]string
	for _, f := range []versusFigure{versusNew, versusAwake, versusMemory} {
		rows = append(rows, []string{f.name, f.spread(ours), f.spread(theirs), fmt.Sprintf("%.1fx", harness.Median(theirs[f])/harness.Median(ours[f]))})
	}
	harness.Table("dozekube and "+kindModule+": median (lowest-highest)", []string{"", "dozekube", "kind", "Times lower"}, rows...)
}

// newKind builds kind from its module, and a node image for it from dozekube's.
func newKind(b *testing.B) *contestant {
	if harness.EngineName() != "podman" {
		b.Fatal("this benchmark sets kind up for Podman, and dozekube would take Docker")
	}
	h := harness.New(b)
	h.Start("--kubernetes-version", peerKubernetes)
	base := strings.TrimSpace(harness.Engine(b, "container", "inspect", "--format", "{{.Image}}", h.Profile))
	h.Must("delete")

	h.Env = []string{
		"name=" + h.Profile, "image=localhost/" + h.Profile + ":kind", "testdata=" + testdata(), "stand_ins=" + standIns(),
		"GOBIN=" + h.Dir, "KIND_EXPERIMENTAL_PROVIDER=podman", "KIND_EXPERIMENTAL_PODMAN_NETWORK=" + h.Profile,
	}
	onHost := hostShell(h, filepath.Join(h.Dir, "kind"))
	shell := func(script string) string { return onHost(`PATH=$testdata/kind:$PATH; ` + script) }
	const remove = `"$tool" delete cluster --name $name`
	shell("go install " + kindModule)
	b.Cleanup(func() { shell(remove + "; podman rm -fi $name; podman rmi -i $image; podman network rm $name") })
	shell(fmt.Sprintf(`
		podman network create --disable-dns $name
		podman run --name $name --network none --entrypoint bash -v "$(go list -m -f '{{.Dir}}' %s):/peer:ro" \
			-v "$stand_ins:/stand-in:ro" -v "$testdata:/testdata:ro" %s /testdata/kind/image.sh %s
		podman commit --change 'ENTRYPOINT ["/usr/local/bin/boot", "/sbin/init"]' --change 'CMD []' $name $image`,
		kindModule, base, peerKubernetes))
	return &contestant{
		node: harness.Gauge{T: b, Shell: func(script string) string {
			return shell("podman exec $name-control-plane bash -c " + shellescape.Quote(script))
		}},
		shell:  shell,
		start:  `"$tool" create cluster --name $name --image $image --config "$testdata/kind/cluster.yaml"`,
		remove: remove,
	}
}
