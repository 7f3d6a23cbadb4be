# shellcheck shell=bash disable=SC2154
step base --group node --needs apt

# shellcheck disable=SC2016 # The hook is for the shell that mmdebstrap starts.
make_base() {
	local packages=systemd,systemd-sysv,dbus,openssh-server,sudo,iptables,conntrack,iproute2,libseccomp2,ca-certificates,kmod,procps,curl
	bootstrap --variant=minbase --include="$packages" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
		--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--customize-hook='rm -f "$1"/etc/ssh/ssh_host_* "$1"/etc/hostname "$1"/etc/resolv.conf' \
		"$suite" "$tmp/base.tar"
	archive "$out/base.tar" "localhost/dozekube-base:stand-in-$arch" "$tmp/base.tar" '"Cmd": ["/bin/bash"]'
}
