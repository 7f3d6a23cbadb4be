# shellcheck shell=bash disable=SC2154
step podinfo --group long --needs go --image ghcr.io/stefanprodan/podinfo:6.9.2

# Its tags are no module versions, so this names a commit. test/e2e/addons reads the kustomization from the same one.
make_podinfo() {
	local root
	go_build github.com/stefanprodan/podinfo/cmd/{podinfo,podcli}@v1.8.1-0.20250910200901-e86405a8674e
	root=$(rootfs)
	add_program "$root" "$tmp/bin/podinfo" /home/app/podinfo
	add_program "$root" "$tmp/bin/podcli" /usr/local/bin/podcli
	image ghcr.io/stefanprodan/podinfo:6.9.2 "$root" '"Cmd": ["./podinfo"], "WorkingDir": "/home/app", "User": "65534"'
}
