#!/bin/bash
# Runs ahead of kind's entry point, and keeps its node off the host's kernel settings and network.
set -euo pipefail
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0; do
	echo "${setting#*=}" >"/run/${setting#*/}"
	mount --bind "/run/${setting#*/}" "/proc/sys/${setting%=*}"
done
# kind wants a default route and a name server. These lead nowhere.
ip link add dead-end type veth peer name dead-end-peer
ip address add 198.51.100.2/24 dev dead-end
ip link set dead-end up
ip link set dead-end-peer up
ip route flush exact 0.0.0.0/0
ip route add default via 198.51.100.1
echo 'nameserver 198.51.100.1' >/etc/resolv.conf
exec /usr/local/bin/entrypoint "$@"
