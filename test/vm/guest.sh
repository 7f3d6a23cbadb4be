#!/bin/bash
# Runs as root in the guest: sets it up like a developer's machine, runs the main job as a plain user, and powers off.
set -euo pipefail
trap '[[ ${VM_KEEP:-} ]] || systemctl poweroff --force --force' EXIT

mount /dev/vdb /data
mkdir -p /data/home/.cache/dozekube/stand-in /data/docker /var/lib/docker /etc/docker
mv /data/linux-* /data/home/.cache/dozekube/stand-in/
chown -R dev: /data/home
mount --bind /data/docker /var/lib/docker

fallocate --length 256M /data/swap
chmod 600 /data/swap
mkswap --quiet /data/swap
swapon /data/swap

# The only name server is on loopback, as with systemd-resolved, so pods can reach it only through Docker's.
dnsmasq --listen-address=127.0.0.1 --bind-interfaces --no-resolv --local=/test/ --host-record=outside.test,203.0.113.7
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
echo '127.0.0.1 localhost' >/etc/hosts

systemctl start docker.service
runuser -u dev -- env HOME=/data/home PATH=/opt/kit:/usr/bin:/usr/sbin /opt/kit/main-job.sh 2>&1 | cat
