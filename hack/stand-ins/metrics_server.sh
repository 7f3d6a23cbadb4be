# shellcheck shell=bash disable=SC2154
step metrics_server --group addons --needs go --image registry.k8s.io/metrics-server/metrics-server:v0.8.1

make_metrics_server() {
	local root
	go_build sigs.k8s.io/metrics-server/cmd/metrics-server@v0.8.1
	root=$(rootfs)
	add_program "$root" "$tmp/bin/metrics-server" /metrics-server
	image registry.k8s.io/metrics-server/metrics-server:v0.8.1 "$root" '"Entrypoint": ["/metrics-server"], "User": "65534"'
}
