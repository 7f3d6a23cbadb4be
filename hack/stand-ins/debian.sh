# shellcheck shell=bash disable=SC2154,SC2086
step debian --group node --needs apt

# Unpacks packages without installing them, since some would start a service.
make_debian() {
	local files=$tmp/files root name
	bootstrap --variant=extract --include=containernetworking-plugins,catatonit,busybox-static,docker-registry \
		"$suite" "$tmp/files.tar"
	mkdir "$files"
	tar -x -f "$tmp/files.tar" -C "$files" --no-same-owner --exclude=./dev
	unpacked() { find "$files" -type f -name "$1" \( -path '*bin/*' -o -path '*/cni/*' \) -print -quit | grep .; }

	for name in ptp host-local portmap loopback bridge firewall; do
		put "$(unpacked "$name")" cni-plugins
	done

	root=$(mktemp -d -p "$tmp")
	chmod 755 "$root"
	add_program "$root" "$(unpacked catatonit)" /pause
	image ${image[pause]} "$root" '"Entrypoint": ["/pause", "-P"], "User": "65535:65535"'

	root=$(rootfs)
	add_program "$root" "$(unpacked busybox)" /bin/busybox
	for name in $("$root/bin/busybox" --list); do
		[[ $name == busybox ]] || ln "$root/bin/busybox" "$root/bin/$name"
	done
	mkdir -p "$root/home" "$root/usr/bin" "$root/usr/sbin" "$root/var/www"
	ln -s ../../bin/env "$root/usr/bin/env"
	image ${image[busybox]} "$root" '"Cmd": ["sh"]'

	root=$(rootfs)
	add_program "$root" "$(unpacked docker-registry)" /bin/registry
	mkdir -p "$root/etc/docker/registry" "$root/var/lib/registry"
	echo '{version: 0.1, storage: {filesystem: {rootdirectory: /var/lib/registry}}, http: {addr: ":5000"}}' >"$root/etc/docker/registry/config.yml"
	image ${image[registry]} "$root" '"Entrypoint": ["/bin/registry", "serve"], "Cmd": ["/etc/docker/registry/config.yml"]'
}
