# shellcheck shell=bash disable=SC2154
step base --group node --needs apt

# The packages are those that the Containerfile installs, on the lines after its command.
inputs[base]=$(sed -n '/apt-get install/,/&&/{/&&/d;s/\\$//p;}' "$here/../deploy/node/image/Containerfile" | xargs | tr ' ' ,)

# shellcheck disable=SC2016 # The hook is for the shell that mmdebstrap starts.
make_base() {
	# The Containerfile says why these two are not installed whole.
	local extras='cd /tmp && apt-get download nfs-common && dpkg-deb -x nfs-common_*.deb nfs &&
		find nfs -path "*sbin/*mount.nfs*" -exec cp -a -t /usr/sbin {} + && rm -r nfs nfs-common_*.deb && ln -s /usr/bin/kdig /usr/local/bin/dig'
	bootstrap --variant=minbase --include="${inputs[base]}" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
		--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--dpkgopt='path-exclude=/usr/share/vim/*/doc/*' --chrooted-customize-hook="$extras" \
		--customize-hook='rm -f "$1"/etc/ssh/ssh_host_* "$1"/etc/hostname "$1"/etc/resolv.conf' \
		"$suite" "$tmp/base.tar"
	archive "$out/base.tar" "localhost/dozekube-base:stand-in-$arch" "$tmp/base.tar" '"Cmd": ["/bin/bash"]'
}
