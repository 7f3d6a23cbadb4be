# shellcheck shell=bash disable=SC2154,SC2086
step csi --group long --needs go \
	--image ${image[snapshot-controller]} --image registry.k8s.io/sig-storage/csi-snapshotter:${pin[snapshot-controller]} \
	--image ${image[csi-provisioner]}

# The snapshot controller and the CSI sidecars. The host-path driver and its
# registrar are not to be had as Go modules, so tests use a substitute for them.
make_csi() {
	local snapshotter=github.com/kubernetes-csi/external-snapshotter provisioner=github.com/kubernetes-csi/external-provisioner/v6 name root
	go_module_like_node scratch "$snapshotter"/{v8,client/v8}@${pin[snapshot-controller]} "$provisioner@${pin[csi-provisioner]}"
	mkdir "$tmp/module/substitute"
	sed '/^\/\/go:build/d' "$here/stand-ins/csi_substitute.go" >"$tmp/module/substitute/main.go"
	go -C "$tmp/module" mod edit -tool "$snapshotter/v8/cmd/snapshot-controller" -tool "$snapshotter/v8/cmd/csi-snapshotter" \
		-tool "$provisioner/cmd/csi-provisioner" -tool scratch/substitute
	go_install

	for name in snapshot-controller:${pin[snapshot-controller]} csi-snapshotter:${pin[snapshot-controller]} csi-provisioner:${pin[csi-provisioner]}; do
		root=$(rootfs)
		add_program "$root" "$tmp/bin/${name%:*}" "/${name%:*}"
		image "registry.k8s.io/sig-storage/$name" "$root" "\"Entrypoint\": [\"/${name%:*}\"]"
	done
	root=$(rootfs)
	add_program "$root" "$tmp/bin/substitute" /substitute
	image localhost/substitute/csi:1.0 "$root" '"Entrypoint": ["/substitute"]'
}
