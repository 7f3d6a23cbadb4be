# The inputs of BenchmarkCommands, each of size $n.

# config_maps PREFIX writes that many ConfigMaps of 1 KiB.
config_maps() {
	seq "$n" | awk -v prefix="$1" '{ printf "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-%d}, data: {text: \"%01024d\"}}\n", prefix, $1, $1 }'
}

# chart NAME makes a chart whose template is standard input.
chart() {
	mkdir -p "$1/templates"
	echo "{apiVersion: v2, name: $1, version: 1.0.0}" >"$1/Chart.yaml"
	cat >"$1/templates/all.yaml"
}

# new_values writes values.yaml with keys that all differ from the last call's.
new_values() {
	seq "$n" | awk -v round="$RANDOM" 'BEGIN { print "keys:" } { printf "  key%d: value-%d-%d\n", $1, round, $1 }' >values.yaml
}

# waiting_pods writes pods that no scheduler takes.
waiting_pods() {
	seq "$n" | awk '{ printf "---\n{apiVersion: v1, kind: Pod, metadata: {name: waiting-%d, labels: {bench: waiting}}, spec: {schedulerName: none, containers: [{name: main, image: none}]}}\n", $1 }'
}

# noise FILE writes that many MiB.
noise() { head -c "${n}M" /dev/urandom >"$1"; }

app=localhost/$node-app:1

# new_image gives the engine an image, and app.tar its archive, of which the node has nothing.
new_image() {
	drop_image
	noise layer
	tar -c layer | "$engine" import - "$app"
	"$engine" save -o app.tar "$app"
	sync
}

drop_image() {
	# Unlike ctr, this removes an image's other names, which would keep its layers.
	on_node crictl rmi "$app" "docker.io/library/${app#localhost/}" || :
	"$engine" rmi "$app" || :
	rm -f app.tar out.tar layer
}

# on_node is how a user of kind reaches a node.
on_node() { "$engine" exec -i "$node" env PATH=/opt/dozekube/bin:/usr/bin:/bin "$@"; }

volume=/var/lib/dozekube/volumes/bench

# new_files SIZE replaces the files in a volume.
new_files() {
	on_node sh -c "rm -rf $volume /var/copy; mkdir -p $volume; head -c $((n * $1)) /dev/urandom | split -a 5 -b $1 - $volume/; sync"
}

# profiles makes a home with that many stopped profiles.
profiles() {
	for name in $(seq -f "$node-%g" "$n"); do
		mkdir -p "many/profiles/$name"
		printf '{"Version": 1, "Name": "%s", "ID": "id-%s", "Driver": "%s", "KubernetesVersion": "v1.34.3", "ContainerRuntime": "containerd",
			"Nodes": [{"Name": "%s", "Role": "control-plane"}]}' "$name" "$name" "$engine" "$name" >"many/profiles/$name/config.json"
	done
}
