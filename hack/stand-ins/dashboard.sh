# shellcheck shell=bash disable=SC2154
step dashboard --group long --needs go

# Headlamp's front end cannot be built from a Go module, so tests use a substitute.
make_dashboard() {
	local root
	mkdir "$tmp/module"
	go -C "$tmp/module" mod init substitute
	go -C "$tmp/module" mod edit -tool substitute
	sed '/^\/\/go:build/d' "$here/stand-ins/dashboard_substitute.go" >"$tmp/module/main.go"
	go_install
	root=$(rootfs)
	add_program "$root" "$tmp/bin/substitute" /substitute
	image localhost/substitute/dashboard:1.0 "$root" '"Entrypoint": ["/substitute"]'
}
