# shellcheck shell=bash disable=SC2154,SC2086
step metrics_server --group addons --needs go --image ${image[metrics-server]}

make_metrics_server() {
	local root
	# It needs a later Go than this project does.
	export GOTOOLCHAIN=go${pin[newer-go]}+auto
	go_build sigs.k8s.io/metrics-server/cmd/metrics-server@${pin[metrics-server]}
	root=$(rootfs)
	add_program "$root" "$tmp/bin/metrics-server" /metrics-server
	image ${image[metrics-server]} "$root" '"Entrypoint": ["/metrics-server"], "User": "65534"'
}
