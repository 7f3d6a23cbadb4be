package bench

import (
	"context"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/testcluster"
)

// features are the jobs of BenchmarkCommands, which run in dir. testdata/commands.sh has the functions that they call.
func features(dir string) []feature {
	ctx := context.Background()
	const (
		login        = `"$tool" ssh -- true`
		importAsKind = `on_node ctr -n k8s.io images import --all-platforms --digests -`
	)
	snapshots := func(name, unit, fileSize string, small, large int) feature {
		return feature{
			name: name, unit: unit, small: small, large: large, clear: `on_node rm -rf $volume /var/copy; rm -f out.snapshot out.tar; "$tool" snapshot delete bench`,
			jobs: []job{
				{name: "`snapshot save`", before: "new_files " + fileSize, ours: `"$tool" snapshot save bench --force`,
					against: "`cp -a` of the volume", floor: true, peer: `on_node sh -c "cp -a $volume /var/copy; sync -f /var"`},
				{name: "`snapshot export`", before: "rm -f out.snapshot", ours: `"$tool" snapshot export bench out.snapshot`,
					against: "`tar` of the volume", floor: true, peer: `on_node tar -c -C $volume . >out.tar`},
				{name: "`snapshot restore`", before: `on_node rm -rf $volume`, ours: `"$tool" snapshot restore bench`,
					against: "`cp -a`, `stop` and `start`", peer: `on_node cp -a /var/copy $volume; "$tool" stop; "$tool" start`},
			},
		}
	}
	return []feature{
		{
			name: "manifests", unit: "objects", small: 10, large: 500,
			prepare: `config_maps ours >ours.yaml; config_maps peer >peer.yaml; "$tool" addons add ./ours.yaml`, clear: `"$tool" addons remove ours`,
			jobs: []job{
				{name: "`addons enable`", ours: `"$tool" addons enable ours`, against: "`kubectl apply`", peer: "kubectl apply --server-side -f peer.yaml"},
				{name: "`addons enable` again", ours: `"$tool" addons enable ours`, against: "`kubectl apply`", peer: "kubectl apply --server-side -f peer.yaml"},
				{name: "`Cluster.EnableAddon` again", call: func(c *testcluster.Cluster) error { return c.EnableAddon(ctx, "ours") },
					against: "`kubectl apply`", peer: "kubectl apply --server-side -f peer.yaml"},
				{name: "`start` of a running cluster", ours: `"$tool" start`, against: "`kubectl apply`", floor: true, peer: "kubectl apply --server-side -f peer.yaml"},
				{name: "`addons list`", ours: `"$tool" addons list`, against: "`kubectl get`", peer: "kubectl get -f peer.yaml"},
				{name: "`addons disable`", ours: `"$tool" addons disable ours`, against: "`kubectl delete`", peer: "kubectl delete --wait=false -f peer.yaml"},
			},
		},
		{
			name: "addons", unit: "addons", small: 2, large: 100,
			prepare: `for i in $(seq $n); do n=1 config_maps "one$i" >"one$i.yaml"; "$tool" addons add "./one$i.yaml"; done`,
			clear:   `for i in $(seq $n); do "$tool" addons remove "one$i"; done`,
			jobs: []job{
				{name: "`addons enable` of all", ours: `"$tool" addons enable $(seq -f one%g $n)`,
					against: "`kubectl apply` of each", peer: `for i in $(seq $n); do kubectl apply --server-side -f "one$i.yaml"; done`},
				{name: "`addons list`", ours: `"$tool" addons list`, against: "`kubectl get`", floor: true, peer: "kubectl get configmaps"},
				{name: "`status`", ours: `"$tool" status`, against: "One login", floor: true, peer: login},
				{name: "`addons disable` of all", ours: `"$tool" addons disable $(seq -f one%g $n)`,
					against: "`kubectl delete` of each", peer: `for i in $(seq $n); do kubectl delete --wait=false -f "one$i.yaml"; done`},
			},
		},
		{
			name: "charts", unit: "objects", small: 10, large: 500,
			prepare: `config_maps wide | chart wide; "$tool" addons add ./wide`, clear: `"$tool" addons remove wide`,
			jobs: []job{
				{name: "`addons enable --dry-run`", ours: `"$tool" addons enable wide --dry-run`, against: "`helm install --dry-run=server`", peer: `"$helm" install wide ./wide --dry-run=server`},
				{name: "`addons enable`", ours: `"$tool" addons enable wide`, against: "`helm install --wait`", peer: `"$helm" install wide ./wide --wait`},
				{name: "`addons disable`", ours: `"$tool" addons disable wide`, against: "`helm uninstall --wait`", peer: `"$helm" uninstall wide --wait`},
			},
		},
		{
			name: "values", unit: "keys", small: 200, large: 10000,
			prepare: `echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {{ toJson .Values.keys }}}' | chart keyed
				new_values; "$tool" addons add ./keyed; "$tool" addons enable keyed -f values.yaml; "$helm" install peer ./keyed -f values.yaml`,
			clear: `"$tool" addons disable keyed; "$tool" addons remove keyed; "$helm" uninstall peer`,
			jobs: []job{
				{name: "`addons configure -f`", before: "new_values", ours: `"$tool" addons configure keyed -f values.yaml`,
					against: "`helm upgrade --wait`", peer: `"$helm" upgrade peer ./keyed -f values.yaml --wait`},
				{name: "`addons show`", ours: `"$tool" addons show keyed`, against: "`helm get values`", peer: `"$helm" get values peer`},
				{name: "`profile export`", ours: `"$tool" profile export`, against: "`helm get values`", floor: true, peer: `"$helm" get values peer`},
			},
		},
		{
			name: "pods", unit: "pods", small: 10, large: 500,
			prepare: "waiting_pods | kubectl create -f -", clear: "kubectl delete --raw '/api/v1/namespaces/default/pods?labelSelector=bench'",
			jobs: []job{
				{name: "`kubectl -- get pods`", ours: `"$tool" kubectl -- get pods`, against: "`kubectl get pods`", peer: "kubectl get pods"},
				{name: "`status`", ours: `"$tool" status`, against: "One login", floor: true, peer: login},
				{name: "`logs`", ours: `"$tool" logs`, against: "`journalctl`", floor: true, peer: "on_node journalctl -n 500"},
				{name: "`start` of a running cluster", ours: `"$tool" start`, against: "`kubectl get pods`", floor: true, peer: "kubectl get pods"},
			},
		},
		{
			name: "images", unit: "MiB", small: 10, large: 400, clear: "drop_image",
			jobs: []job{
				{name: "`image load NAME`", before: "new_image", ours: `"$tool" image load $app`, against: "`save`, then `ctr import`",
					peer: `"$engine" save -o out.tar $app; ` + importAsKind + " <out.tar"},
				{name: "`Cluster.LoadImage`", before: "new_image", call: func(c *testcluster.Cluster) error { return c.LoadImage(ctx, filepath.Join(dir, "app.tar")) },
					against: "`ctr import`", peer: importAsKind + " <app.tar"},
				{name: "`image load TAR`", before: "new_image", ours: `"$tool" image load app.tar`, against: "`ctr import`", peer: importAsKind + " <app.tar"},
				{name: "`image ls`", ours: `"$tool" image ls`, against: "`crictl images`", peer: "on_node crictl images"},
				{name: "`image save`", ours: `"$tool" image save $app out.tar`, against: "`ctr export`", peer: "on_node ctr -n k8s.io images export - $app >out.tar"},
			},
		},
		{
			name: "files", unit: "MiB", small: 5, large: 500, prepare: "noise file", clear: "rm -f file back; on_node rm -f /var/file",
			jobs: []job{
				{name: "`cp` to the node", before: "on_node rm -f /var/file", ours: `"$tool" cp file $node:/var/file`, against: "The engine's `cp`", peer: `"$engine" cp file $node:/var/file`},
				{name: "`cp` from the node", before: "rm -f back", ours: `"$tool" cp $node:/var/file back`, against: "The engine's `cp`", peer: `"$engine" cp $node:/var/file back`},
				{name: "`ssh -- cat`", before: "rm -f back", ours: `"$tool" ssh -- cat /var/file >back`, against: "The engine's `exec`", peer: "on_node cat /var/file >back"},
			},
		},
		snapshots("volumes", "MiB", "1048576", 10, 400),
		snapshots("small_files", "files", "1024", 200, 20000),
		{
			name: "profiles", unit: "profiles", small: 2, large: 100, prepare: "profiles", clear: "rm -r many",
			jobs: []job{
				{name: "`profile list`", ours: `DOZEKUBE_HOME=$PWD/many "$tool" profile list`, against: "The engine's `ps`", floor: true, peer: `"$engine" ps --all`},
				{name: "`usage`", ours: `DOZEKUBE_HOME=$PWD/many "$tool" usage`, against: "The engine's `system df`", floor: true, peer: `"$engine" system df`},
			},
		},
		{
			name: "nodes", unit: "nodes", small: 1, large: 10,
			prepare: `"$tool" start -p $node-wide --nodes $n --isolated --keep-context --kubernetes-version ` + peerKubernetes, clear: `"$tool" delete -p $node-wide`,
			jobs: []job{
				{name: "`status`", ours: `"$tool" status -p $node-wide`, against: "One login", floor: true, peer: login},
				{name: "`stop` and `start`", ours: `"$tool" stop -p $node-wide; "$tool" start -p $node-wide --keep-context`, against: "One login", floor: true, peer: login},
			},
		},
	}
}
