#!/bin/bash
# The main job, as a plain user runs it on the engine that $1 names. hack/vm.sh looks for the last line.
set -euo pipefail
engine=${1#rootless-}
export DOZEKUBE_OFFLINE=true DOZEKUBE_DRIVER=$engine
cd

step() { echo "--- ${SECONDS}s: $*"; }
kubectl() { dozekube kubectl -- "$@"; }
node() { dozekube ssh -- "$@"; }
pod() { kubectl exec web -- "$@"; }
status() { dozekube status -o json | jq -r "$1"; }

# is WANT COMMAND... checks a command's output.
is() {
	local got
	got=$("${@:2}") || true
	[[ $got == "$1" ]] || { echo "${*:2}: got \"$got\", want \"$1\"" >&2 && return 1; }
}

# exits CODE COMMAND...
exits() {
	local code=0
	"${@:2}" || code=$?
	((code == $1)) || { echo "${*:2}: exit $code, want $1" >&2 && return 1; }
}

# eventually COMMAND... retries for half an hour, since the guest may be emulated.
eventually() {
	local deadline=$((SECONDS + 1800))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || { "$@" && return; } || return
		sleep 5
	done
}

frozen() { node grep -qx "'frozen 1'" /sys/fs/cgroup/kube.slice/cgroup.events; }
resolves() { pod nslookup -type=a "$1" | grep -F "Address: $2"; }
page() { busybox wget -qO- http://127.0.0.1:8080/page; }
kernel_settings() { sysctl kernel.panic kernel.panic_on_oops vm.overcommit_memory kernel.core_pattern; }
leftovers() {
	$engine container ls --all --quiet
	$engine volume ls --quiet
	$engine network ls --format '{{.Name}}' | grep dozekube
}

report() {
	echo "FAIL: line $1"
	dozekube logs | tail -n 150 || true
	$engine logs dozekube | tail -n 30 || true
}
trap 'report $LINENO' ERR

step "the machine"
(($(id -u) != 0))
is cgroup2fs stat -f -c %T /sys/fs/cgroup
$engine --version
[[ $engine != podman ]] || is "[memory pids]" podman info --format '{{.Host.CgroupControllers}}'
dozekube doctor
settings=$(kernel_settings)

step "start"
mkdir -p site
echo hello >site/page
dozekube start --memory 3000 --cpus 2 --ports 8080:30080 --mount-string site:/site
is $((3000 << 20)) node cat /sys/fs/cgroup/memory.max

step "a pod serves the host's folder on the host's port, and resolves names"
kubectl run web --image docker.io/library/busybox:1.37 --overrides '{"spec": {
	"volumes": [{"name": "site", "hostPath": {"path": "/site"}}],
	"containers": [{"name": "web", "image": "docker.io/library/busybox:1.37", "command": ["httpd", "-f", "-h", "/site"],
		"volumeMounts": [{"name": "site", "mountPath": "/site"}]}]}}'
kubectl expose pod web --port 80 --type NodePort --overrides '{"spec": {"ports": [{"port": 80, "nodePort": 30080}]}}'
eventually is hello page
eventually resolves kubernetes.default.svc.cluster.local 10.96.0.1
eventually resolves outside.test 203.0.113.7
is hello dozekube ssh -- cat /site/page

step "a pod reaches a server on the host"
busybox httpd -f -p 8081 -h site &
trap "kill $!" EXIT
eventually is hello pod timeout 60 wget -qO- http://host.dozekube.internal:8081/page

step "sleep and wake"
dozekube start --auto-pause-interval 20s
eventually frozen
is Paused status .AutoPause.State
is hello page
is Running kubectl get pod web -o 'jsonpath={.status.phase}'
(($(status .AutoPause.Wakes) > 0))

step "the laptop sleeps through a night, so that the clock jumps"
eventually frozen
sudo date --set '+9 hours'
SECONDS=$((SECONDS - 9 * 3600))
kubectl run morning --image docker.io/library/busybox:1.37 --port 80 --expose -- httpd -f
eventually resolves morning.default.svc.cluster.local "$(kubectl get service morning -o 'jsonpath={.spec.clusterIP}')"
kubectl wait --for condition=Ready --timeout 30m pod/morning
is 0 kubectl get pod web -o 'jsonpath={.status.containerStatuses[0].restartCount}'
is "" kubectl get events --field-selector reason=NodeNotReady -o name
kubectl delete pod,service morning --grace-period 1

step "configure while asleep"
eventually frozen
dozekube addons configure auto-pause --set interval=45s
is 45s status .AutoPause.Interval

step "stop while asleep, and start"
eventually frozen
dozekube stop
exits 7 dozekube status
dozekube start
eventually is hello page

# Podman's prune spares the network of a stopped container.
if [[ $engine == docker ]]; then
	step "start after Docker has pruned the network"
	dozekube stop
	docker network prune --force | grep dozekube
	dozekube start
	eventually is hello page
fi
eventually resolves outside.test 203.0.113.7
is 45s status .AutoPause.Interval
is "$settings" kernel_settings

if [[ $1 == docker ]]; then
	step "an isolated node has no way out, not even through Docker's resolver"
	# The node's image is run directly, since a second cluster would double the time.
	read -r image network < <(docker inspect -f '{{.Config.Image}} {{.HostConfig.NetworkMode}}' dozekube)
	docker run -d -t --name isolated --privileged --tmpfs /run --network "$network" \
		-e DOZEKUBE_ISOLATED=true -e DOZEKUBE_AUTHORIZED_KEY= "$image"
	eventually sh -c "docker logs isolated | grep 'running in system mode'"
	eventually docker exec isolated systemctl is-active multi-user.target
	is "" docker exec isolated ip route show default
	exits 2 docker exec isolated getent hosts outside.test
	docker rm --force isolated
fi

step "delete"
dozekube delete
is "" leftovers

echo "PASS: the main job on $1, in ${SECONDS}s"
