# shellcheck shell=bash disable=SC2154,SC2086
step podinfo --group long --needs go --image ${image[podinfo]}

# Its tags are no module versions, so this names a commit. test/e2e/addons reads the kustomization from the same one.
make_podinfo() {
	local root
	go_build github.com/stefanprodan/podinfo/cmd/{podinfo,podcli}@${pin[podinfo-module]}
	root=$(rootfs)
	add_program "$root" "$tmp/bin/podinfo" /home/app/podinfo
	add_program "$root" "$tmp/bin/podcli" /usr/local/bin/podcli
	image ${image[podinfo]} "$root" '"Cmd": ["./podinfo"], "WorkingDir": "/home/app", "User": "65534"'
}
