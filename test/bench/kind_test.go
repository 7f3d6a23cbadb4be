package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// kindModule is built in the version of go.mod, whose types dozekube reads.
const kindModule = "sigs.k8s.io/kind"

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
	for _, f := range []versusFigure{versusNew, versusAwake, versusMemory, versusHeap} {
		rows = append(rows, []string{f.name, f.spread(ours), f.spread(theirs), fmt.Sprintf("%.1fx", harness.Median(theirs[f])/harness.Median(ours[f]))})
	}
	harness.Table("dozekube and kind: median (lowest-highest)", []string{"", "dozekube", "kind", "Times lower"}, rows...)
}

// projectJob is what a project's CI asks of kind, step by step. $create has the flags that differ between the tools.
var projectJob = [][2]string{
	{"create cluster, with two workers", `"$tool" create cluster --name $name $create`},
	{"load docker-image", `"$tool" load docker-image $app --name $name`},
	{"A pod ready on each worker", `
		until kubectl get serviceaccount default; do sleep 0.1; done
		for node in worker worker2; do
			kubectl run $node --image $app --image-pull-policy Never --overrides '{"spec": {"nodeSelector": {"kubernetes.io/hostname": "'$name-$node'"}}}' --command -- sleep 1d
		done
		kubectl wait --for condition=Ready --timeout 5m pod/worker pod/worker2`},
	{"delete cluster", `"$tool" delete cluster --name $name`},
}

// BenchmarkKindProject gives the same commands to kind and to a link to dozekube.
func BenchmarkKindProject(b *testing.B) {
	const target = 3
	peer, k, mib := newKind(b), harness.New(b).Kind(), sized(200, 20)
	app := "example.test/" + k.Profile + ":1"
	k.Start("--kubernetes-version", peerKubernetes)
	_, archive := k.AppImage(app, int64(mib)<<20)
	k.PutInEngine(app, archive)
	k.Must("delete", "--purge")
	const workers = "nodes: [{role: control-plane}, {role: worker}, {role: worker}]\n"
	k.Save(map[string]string{"kind.yaml": harness.KindFile(workers)})
	peer.shell(`{ cat "$testdata/kind/cluster.yaml"; printf ` + shellescape.Quote(workers) + `; } >kind.yaml`)
	ours := &contestant{node: k.Gauge(), shell: hostShell(k.H, k.Link)}

	// The last of each tool's samples are those of the whole job.
	run := func(c *contestant, variables string, samples [][]time.Duration) {
		var whole time.Duration
		for i, step := range projectJob {
			took := c.time("app=" + app + " " + variables + "; " + step[1])
			samples[i], whole = append(samples[i], took), whole+took
		}
		samples[len(projectJob)] = append(samples[len(projectJob)], whole)
	}
	mine, theirs := make([][]time.Duration, len(projectJob)+1), make([][]time.Duration, len(projectJob)+1)
	for range sized(3, 1) {
		run(peer, `create="--config kind.yaml --image $image"`, theirs)
		run(ours, "name="+k.Profile+" create='--config kind.yaml --image kindest/node:"+peerKubernetes+"'", mine)
		k.Must("delete", "--purge") // No round has the layers of the one before.
	}
	var rows [][]string
	for i, step := range append(slices.Clone(projectJob), [2]string{"The whole job"}) {
		a, z := harness.Median(mine[i]).Seconds(), harness.Median(theirs[i]).Seconds()
		rows = append(rows, []string{step[0], fmt.Sprintf("%.1f s", a), fmt.Sprintf("%.1f s", z), fmt.Sprintf("%.1fx", z/a), ""})
		if i == len(projectJob) {
			rows[i][4] = fmt.Sprintf("at least %dx: %s", target, harness.Verdict(z/a >= target))
		}
	}
	harness.Table(fmt.Sprintf("A project's job with an image of %d MiB: medians", mib), []string{"", "dozekube", "kind", "Times faster", "Target"}, rows...)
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
	shell("cd " + shellescape.Quote(harness.Root()) + "; go install " + kindModule + "; go list -m -f {{.Dir}} " + kindModule + " >$GOBIN/module")
	b.Cleanup(func() { shell(remove + "; podman rm -fi $name; podman rmi -i $image; podman network rm $name") })
	shell(fmt.Sprintf(`
		podman network create $name
		podman run --name $name --network none --entrypoint bash -v "$(cat module):/peer:ro" \
			-v "$stand_ins:/stand-in:ro" -v "$testdata:/testdata:ro" %s /testdata/kind/image.sh %s
		podman commit --change 'ENTRYPOINT ["/usr/local/bin/boot", "/sbin/init"]' --change 'CMD []' $name $image`,
		base, peerKubernetes))
	return &contestant{
		node: harness.Gauge{T: b, Shell: func(script string) string {
			return shell("podman exec $name-control-plane bash -c " + shellescape.Quote(script))
		}},
		shell:  shell,
		start:  `"$tool" create cluster --name $name --image $image --config "$testdata/kind/cluster.yaml"`,
		remove: remove,
	}
}
