#!/bin/bash
# Runs ahead of kind's entry point, and keeps its node off the host's kernel settings and network.
set -euo pipefail
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0; do
	echo "${setting#*=}" >"/run/${setting#*/}"
	mount --bind "/run/${setting#*/}" "/proc/sys/${setting%=*}"
done
# kind's nodes find each other by name. The engine's resolver gets no other question.
gateway=$(ip -4 route show default | cut -d ' ' -f 3)
iptables -t raw -A OUTPUT -d "$gateway" -p udp --dport 53 -m string ! --hex-string '|03|dns|06|podman|00|' --algo bm -j DROP
iptables -t raw -A PREROUTING -d "$gateway" -p udp --dport 53 -j DROP
printf 'search dns.podman\nnameserver %s\n' "$gateway" >/etc/resolv.conf
# kind wants a default route. This one leads nowhere.
ip link add dead-end type veth peer name dead-end-peer
ip address add 198.51.100.2/24 dev dead-end
ip link set dead-end up
ip link set dead-end-peer up
ip route flush exact 0.0.0.0/0
ip route add default via 198.51.100.1
exec /usr/local/bin/entrypoint "$@"
