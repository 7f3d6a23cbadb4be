# shellcheck shell=bash disable=SC2154,SC2086
step publishers --group long --needs apt
inputs[publishers]=${inputs[node_base]}

# What the tests of a first start serve in place of Debian's image and package archive:
# a bare system, and the packages that the node's Containerfile adds to it.
# shellcheck disable=SC2016 # The hooks are for the shell that mmdebstrap starts.
make_publishers() {
	local deb
	mkdir "$tmp/debs"
	bootstrap_debian "$node_suite" --variant=minbase \
		--chrooted-customize-hook="apt-get install --download-only --yes --no-install-recommends $node_packages &&
			cd /var/cache/apt/archives && apt-get download nfs-common" \
		--customize-hook="sync-out /var/cache/apt/archives '$tmp/debs'" \
		--customize-hook='echo "deb [trusted=yes] http://deb.debian.org/debian ./" >"$1"/etc/apt/sources.list' \
		--customize-hook='rm -f "$1"/etc/apt/apt.conf.d/99mmdebstrap "$1"/etc/apt/sources.list.d/* "$1"/var/lib/apt/lists/*_* "$1"/etc/hostname "$1"/etc/resolv.conf' \
		"$tmp/debian.tar"
	archive "$out/publishers/debian.tar" ${image[debian]} "$tmp/debian.tar" '"Cmd": ["bash"]'
	for deb in "$tmp"/debs/*.deb; do
		put "$deb" publishers/packages
		dpkg-deb --field "$deb"
		printf 'Filename: ./%s\nSize: %d\nSHA256: %.64s\n\n' "${deb##*/}" "$(stat -c %s "$deb")" "$(sha256sum <"$deb")"
	done >"$tmp/Packages"
	put "$tmp/Packages" publishers/packages
}
