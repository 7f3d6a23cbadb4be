# shellcheck shell=bash disable=SC2154,SC2086
step cert_manager --group long --needs go \
	--image quay.io/jetstack/cert-manager-controller:${pin[cert-manager]} --image quay.io/jetstack/cert-manager-webhook:${pin[cert-manager]} \
	--image quay.io/jetstack/cert-manager-cainjector:${pin[cert-manager]} --image quay.io/jetstack/cert-manager-startupapicheck:${pin[cert-manager]}

# cert-manager publishes its controllers and its chart as a Go module, but not
# its commands. So one program of ours starts them, leaving out the issuers
# that need a service on the internet (ACME, Vault and Venafi).
make_cert_manager() {
	local version=${pin[cert-manager]} module=github.com/cert-manager/cert-manager root part
	# It needs a later Go than this project does.
	export GOTOOLCHAIN=go${pin[newer-go]}+auto
	# Go lets only a module below cert-manager's own path import its internal packages.
	go_module_like_node "$module/cmd/parts" "$module@$version"
	cp "$here/stand-ins/cert_manager.go" "$tmp/module/main.go"
	sed -i '/^\/\/go:build/d' "$tmp/module/main.go"
	go -C "$tmp/module" mod edit -tool "$module/cmd/parts"
	go_install

	root=$(rootfs)
	add_program "$root" "$tmp/bin/parts" /cert-manager
	for part in controller webhook cainjector startupapicheck; do
		image "quay.io/jetstack/cert-manager-$part:$version" "$root" "\"Entrypoint\": [\"/cert-manager\", \"$part\"], \"User\": \"1000\""
	done

	cp -r --no-preserve=mode "$(module_folder "$module@$version")/deploy/charts/cert-manager" "$tmp/"
	sed -i "s/: v0\.0\.0$/: $version/" "$tmp/cert-manager/Chart.yaml"
	pack -z -C "$tmp" -f "$tmp/cert-manager-$version.tgz" cert-manager
	put "$tmp/cert-manager-$version.tgz" charts
}
