# shellcheck shell=bash disable=SC2154,SC2086
step traefik_proxy --group addons --needs go --image ${image[traefik]}

# Traefik's own source, without the two parts that bring clouds' SDKs with them: Amazon ECS, and ACME's DNS challenges.
make_traefik_proxy() {
	local version=${pin[traefik]} module=github.com/traefik/traefik/v3 source root
	# It needs a later Go than this project does.
	export GOTOOLCHAIN=go${pin[newer-go]}+auto
	progress "downloading modules"
	source=$(module_folder $module@$version)
	mkdir "$tmp/module"
	cp -r --no-preserve=mode "$source"/{cmd,pkg,webui,go.mod,go.sum} "$tmp/module/"
	cd "$tmp/module" || exit
	go mod edit -tool $module/cmd/traefik

	# This is a module of its own, which is not published. Its types are empty.
	mkdir pkg/config/dynamic/ext
	echo 'module github.com/traefik/traefik/dynamic/ext' >pkg/config/dynamic/ext/go.mod
	echo 'package ext; type (HTTP struct{}; Router struct{})' >pkg/config/dynamic/ext/ext.go
	sed -i '\|lego/v5/providers/dns"|d; s/dns.NewDNSChallengeProviderByName(.*)/nil, errors.ErrUnsupported/' pkg/provider/acme/provider.go
	rm pkg/provider/ecs/*.go
	echo "package ecs; import \"$module/pkg/provider/rest\"; const ProviderName = \"ecs\"; type Provider = rest.Provider" >pkg/provider/ecs/ecs.go
	sed -i "s/Version = \"dev\"/Version = \"${version#v}\"/" pkg/version/version.go
	go_install

	root=$(rootfs)
	add_program "$root" "$tmp/bin/traefik" /usr/local/bin/traefik
	image docker.io/library/traefik:$version "$root" '"Entrypoint": ["/usr/local/bin/traefik"]'
}
