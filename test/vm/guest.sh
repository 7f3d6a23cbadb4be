#!/bin/bash
# Runs as root in the guest: sets it up like a developer's machine, runs the main job as a plain user, and powers off.
set -euo pipefail
trap '[[ ${VM_KEEP:-} ]] || systemctl poweroff --force --force' EXIT

mount /dev/vdb /data
mkdir -p /data/home/.cache/dozekube/stand-in /data/docker /var/lib/docker /etc/docker
mkdir -m 1777 /data/tmp
mv /data/linux-* /data/home/.cache/dozekube/stand-in/
chown -R dev: /data/home
mount --bind /data/docker /var/lib/docker
mount --bind /data/tmp /var/tmp

fallocate --length 256M /data/swap
chmod 600 /data/swap
mkswap --quiet /data/swap
swapon /data/swap

# A link that leads nowhere stands for the laptop's own network.
ip link add uplink type veth peer name nowhere
ip address add 198.51.100.2/24 dev uplink
ip link set nowhere up
ip link set uplink up
ip route add default via 198.51.100.1

dnsmasq --listen-address=127.0.0.1,198.51.100.2 --bind-interfaces --no-resolv --local=/test/ --host-record=outside.test,203.0.113.7
echo '127.0.0.1 localhost' >/etc/hosts

echo 'dev ALL = NOPASSWD: /usr/bin/date' >/etc/sudoers.d/clock
# Debian 12 would give rootless Podman the vfs driver, which works, but takes ten minutes more in an emulator.
install -d -o dev -g dev /data/home/.config{,/containers} /data/home/site
printf '[storage]\ndriver = "overlay"\n' >/data/home/.config/containers/storage.conf

session=/run/user/$(id -u dev)
as_dev() {
	runuser -u dev -- env HOME=/data/home PATH=/opt/kit:/usr/bin:/usr/sbin XDG_RUNTIME_DIR="$session" DBUS_SESSION_BUS_ADDRESS="unix:path=$session/bus" "$@" 2>&1 | cat
}

# Debian gives users every controller. Older systems give them only these, until dozekube's advice is followed.
mkdir -p /etc/systemd/system/user@.service.d
printf '[Service]\nDelegate=\nDelegate=memory pids\n' >/etc/systemd/system/user@.service.d/00-older.conf
systemctl daemon-reload
loginctl enable-linger dev
systemctl start "user@${session##*/}.service"

# follow_advice WORDS FLAG... wants a start refused with those words, and runs the command that it advises.
follow_advice() {
	local refusal
	refusal=$(as_dev dozekube start --offline --driver podman "${@:2}") || true
	echo "$refusal"
	grep -q "$1" <<<"$refusal"
	grep -o '^ *\(sudo\|echo\|printf\) .*' <<<"$refusal" | sh -e
}

give_prerequisites() {
	[[ ! -e /etc/sysctl.d/dozekube.conf ]] || return 0
	follow_advice 'pids controllers'
	systemctl restart "user@${session##*/}.service"
	follow_advice 'may not publish port 1023' --ports 1023:80
	[[ $engine == rootless-podman && ! -d /sys/module/nf_tables ]] || return 0
	printf 'blacklist %s\n' nf_tables ip_tables >/etc/modprobe.d/not-by-itself.conf
	# The main job goes on with this profile, as a user would.
	follow_advice 'modules for iptables' --ports 8080:30080 --mount-string /data/home/site:/site
}

# With little of the user's inotify instances left, start says so, and its command lets the main job go on with this profile.
run_short_of_inotify() {
	sysctl fs.inotify.max_user_instances=20
	follow_advice 'KERNEL_LIMIT' --ports 8080:30080 --mount-string /data/home/site:/site
}

read -ra engines </opt/kit/engines
for engine in "${engines[@]}"; do
	# A name server on loopback, as with systemd-resolved, is one that pods can reach only through Docker's.
	echo 'nameserver 127.0.0.1' >/etc/resolv.conf
	case $engine in
	docker)
		systemctl start docker.service
		as_dev main-job.sh docker
		systemctl stop docker.socket docker.service containerd.service
		;;
	rootless-podman)
		give_prerequisites
		echo 'nameserver 198.51.100.2' >/etc/resolv.conf
		run_short_of_inotify
		# Like a desktop terminal's, this scope lacks the cpu controller that the user has.
		as_dev systemd-run --user --scope --slice terminal.slice main-job.sh rootless-podman
		;;
	rootless-docker)
		give_prerequisites
		as_dev systemd-run --user --unit docker --property Type=notify --property NotifyAccess=all --property Delegate=yes --property TimeoutStartSec=10min \
			--setenv HOME --setenv PATH /usr/share/docker.io/contrib/dockerd-rootless.sh
		as_dev DOCKER_HOST="unix://$session/docker.sock" main-job.sh rootless-docker
		;;
	esac
done
