# shellcheck shell=bash disable=SC2154
step firewalls --group addons --needs apt

# The base of the tests' SSH hosts that have a firewall.
# shellcheck disable=SC2016 # The hook is for the shell that mmdebstrap starts.
make_firewalls() {
	bootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,openssh-server,sudo,iptables,iproute2,libseccomp2,curl,firewalld,ufw \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--customize-hook='rm -f "$1"/etc/hostname "$1"/etc/resolv.conf' "$suite" "$tmp/firewalls.tar"
	archive "$out/firewalls.tar" "localhost/dozekube-firewalls:stand-in-$arch" "$tmp/firewalls.tar" '"Cmd": ["/bin/bash"]'
}
