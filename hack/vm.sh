#!/usr/bin/env bash
# Runs test/vm/main-job.sh in a QEMU guest that has cgroup v2, swap and no network,
# once for each engine. The guest's disk is made once, from the machine's apt sources.
#
#   hack/vm.sh [ENGINE...]     docker, rootless-podman, rootless-docker; default: all
#
# With VM_KEEP=1 the guest stays up afterwards, and has a root shell on a socket.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=hack/bundle-lib.sh
. "$root/hack/bundle-lib.sh"

cache=${DOZEKUBE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dozekube}
packages=systemd-sysv,dbus,udev,kmod,procps,iproute2,iptables,apparmor,docker.io,podman,uidmap,dnsmasq-base,jq,busybox
packages+=,dbus-user-session,libpam-systemd,slirp4netns,rootlesskit,fuse-overlayfs,netavark,sudo
(($#)) || set -- rootless-podman docker rootless-docker

check_machine() {
	local tool missing=()
	[[ $(uname -sm) == "Linux x86_64" ]] || die "make test-vm needs Linux on amd64."
	for tool in qemu-system-x86_64:qemu-system-x86 mmdebstrap:mmdebstrap genext2fs:genext2fs mke2fs:e2fsprogs; do
		command -v "${tool%:*}" >/dev/null || missing+=("${tool#*:}")
	done
	((${#missing[@]} == 0)) || die "make test-vm needs: sudo apt-get install --no-install-recommends ${missing[*]}"
}

# make_guest DIR leaves a root disk, a kernel and an initrd there.
make_guest() {
	local kernel=linux-image-cloud-amd64 new=$1.new
	find_sources
	[[ $sources != *ubuntu-archive* ]] || kernel=linux-image-virtual,initramfs-tools
	echo "Making the guest's disk ..."
	rm -rf "$cache"/vm/guest-*
	mkdir -p "$new"
	tmp=$new/guest # Where bootstrap notes its progress.
	# shellcheck disable=SC2016
	bootstrap --quiet --variant=minbase --include="$kernel,$packages" \
		--customize-hook="upload '$root/test/vm/guest.service' /etc/systemd/system/guest.service" \
		--customize-hook='chroot "$1" systemctl enable guest.service' \
		--customize-hook='chroot "$1" systemctl disable docker.service containerd.service' \
		--customize-hook='chroot "$1" useradd --home-dir /data/home --groups docker dev' \
		--customize-hook='rm -f "$1"/etc/hostname "$1"/etc/resolv.conf && mkdir "$1"/data' \
		--customize-hook="sync-out /boot '$new'" \
		"$suite" "$new/root.ext2"
	truncate --size=+1G "$new/root.ext2"
	resize2fs -f "$new/root.ext2" >/dev/null
	mv "$new" "$1"
}

check_machine
guest=$cache/vm/guest-$(declare -f make_guest | cat - "$root/test/vm/guest.service" <(echo "$packages") | cksum | tr ' ' -)
[[ -d $guest ]] || make_guest "$guest"

run=$(mktemp -d -p /var/tmp dozekube-vm.XXXXXX)
trap 'rm -rf "$run"' EXIT
[[ -s $cache/stand-in/linux-amd64/steps/programs ]] || die "the stand-ins are missing. First run: hack/bundle.sh node"
mke2fs -q -t ext4 -d "$cache/stand-in" "$run/data" 20G >/dev/null
echo "$@" >"$run/engines"
tar -c -f "$run/kit" -C "$root/bin" dozekube -C "$run" engines -C "$root/test/vm" .

masks=$(printf 'systemd.mask=%s ' getty.target timers.target podman.socket podman{,-restart,-auto-update}.service)
shell=null
if [[ ${VM_KEEP:-} ]]; then
	shell=unix:$run/shell,server=on,wait=off
	echo "For a root shell, run: socat -,rawer unix:$run/shell"
fi
accel=(-accel tcg -cpu Nehalem)
if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
	accel=(-accel kvm -cpu host)
fi
echo "Booting the guest (${accel[1]}) ..."
nice timeout --foreground "${VM_TIMEOUT:-3h}" qemu-system-x86_64 "${accel[@]}" -smp 2 -m 4G \
	-nodefaults -nic none -display none -no-reboot -device virtio-rng-pci \
	-kernel "$guest"/vmlinuz-* -initrd "$guest"/initrd.img-* \
	-append "root=/dev/vda rootfstype=ext4 rw console=ttyS0 quiet panic=-1 no_timer_check mitigations=off $masks ${VM_KEEP:+systemd.debug_shell=ttyS1 systemd.setenv=VM_KEEP=1}" \
	-drive "file=$guest/root.ext2,format=raw,if=virtio,snapshot=on" \
	-drive "file=$run/data,format=raw,if=virtio,cache=unsafe" \
	-drive "file=$run/kit,format=raw,if=virtio,readonly=on" \
	-serial stdio -serial "$shell" </dev/null | tee "$run/log"

for engine in "$@"; do
	grep -q "^PASS: the main job on $engine," "$run/log" || die "the main job failed on $engine. The cause is above."
done
