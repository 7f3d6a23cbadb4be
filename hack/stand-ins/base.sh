# shellcheck shell=bash disable=SC2154
step node_base --group node --needs apt
step former_base --group addons --needs apt

# The packages are those that the Containerfile installs, on the lines after its command.
node_packages=$(sed -n '/apt-get install/,/&&/{/&&/d;s/\\$//p;}' "$here/../deploy/node/image/Containerfile" | xargs)
node_suite=${pin[debian]%-slim}

# bootstrap_debian SUITE ARGUMENT... is bootstrap for a release of Debian, whatever this machine runs.
bootstrap_debian() {
	local sources=$sources
	if [[ $sources == *debian-archive-keyring* ]]; then
		sources=${sources//" $suite"/" $1"}
	else
		sources="deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $1 main"
	fi
	bootstrap "${@:2:$#-2}" "$1" "${@: -1}"
}

# ready_base SUITE FILE NAME makes what the Containerfile does.
# shellcheck disable=SC2016 # The hook is for the shell that mmdebstrap starts.
ready_base() {
	# The Containerfile says why these two are not installed whole.
	local extras='cd /tmp && apt-get download nfs-common && dpkg-deb -x nfs-common_*.deb nfs &&
		find nfs -path "*sbin/*mount.nfs*" -exec cp -a -t /usr/sbin {} + && rm -r nfs nfs-common_*.deb && ln -s /usr/bin/kdig /usr/local/bin/dig'
	bootstrap_debian "$1" --variant=minbase --include="${node_packages// /,}" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
		--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--dpkgopt='path-exclude=/usr/share/vim/*/doc/*' --chrooted-customize-hook="$extras" \
		--customize-hook='rm -f "$1"/etc/ssh/ssh_host_* "$1"/etc/hostname "$1"/etc/resolv.conf' \
		"$tmp/base.tar"
	archive "$out/$2" "localhost/dozekube-base:$3-$arch" "$tmp/base.tar" '"Cmd": ["/bin/bash"]'
}
inputs[node_base]="$node_suite $node_packages $(declare -f ready_base bootstrap_debian)"
inputs[former_base]=${inputs[node_base]#"$node_suite"}

make_node_base() { ready_base "$node_suite" "base/$node_suite.tar" "stand-in-$node_suite"; }

# Earlier releases, whose clusters the tests take over, make their nodes from this one.
make_former_base() { ready_base bookworm base.tar stand-in; }
