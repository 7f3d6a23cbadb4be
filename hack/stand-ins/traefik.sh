# shellcheck shell=bash disable=SC2154
step traefik --group addons --needs micromamba --image docker.io/library/traefik:v3.7.1

make_traefik() {
	local root loader
	conda traefik=3.7.1
	root=$(rootfs)
	add_program "$root" "$tmp/env/bin/traefik" /usr/local/bin/traefik
	# conda-forge's build needs no library, and so ldd lists nothing, but it is started by the dynamic loader.
	loader=$(ldd /bin/sh | grep -oE '/[^ ]*/ld-linux[^ ]+' | head -n 1)
	install -D -m 755 "$loader" "$root$loader"
	image docker.io/library/traefik:v3.7.1 "$root" '"Entrypoint": ["/usr/local/bin/traefik"]'
}
