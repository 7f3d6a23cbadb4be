# shellcheck shell=sh disable=SC2154
# Ends all that dozekube runs, and takes back its mounts, interfaces, routes and
# packet rules. It needs none of dozekube's programs to be working.
tree=/sys/fs/cgroup
[ ! -d $tree/unified ] || tree=$tree/unified

if [ -e $units/dozekube.target ]; then
  systemctl -q disable --no-reload dozekube.target
  # systemd cannot stop a frozen unit.
  systemctl stop auto-pause.service 2>/dev/null
  [ ! -x /opt/dozekube/bin/auto-pause ] || auto-pause release
  find $tree/kube.slice $tree/kubepods.slice $tree/system.slice/containerd.service -name cgroup.freeze 2>/dev/null |
    while read -r freezer; do echo 0 >"$freezer"; done 2>/dev/null
  systemctl stop kubelet.service 2>/dev/null
  systemctl kill -s KILL kubepods.slice 2>/dev/null
  # Naming the target's members makes systemctl wait for them too.
  members=$(ls $units/dozekube.target.wants 2>/dev/null)
  # shellcheck disable=SC2086
  systemctl stop dozekube.target kube.slice kubepods.slice $members || [ $? = 5 ] || exit
  # The shims outlive containerd by design.
  while read -r pid; do kill -KILL "$pid"; done 2>/dev/null <$tree/system.slice/containerd.service/cgroup.procs
  # shellcheck disable=SC2086
  systemctl reset-failed $members 'cri-containerd-*' 2>/dev/null
  # The kubelet makes cgroups in hierarchies that systemd does not look after.
  find /sys/fs/cgroup/kubepods.slice /sys/fs/cgroup/*/kubepods.slice -depth -type d -exec rmdir {} + 2>/dev/null
fi

unmount '^(/var/lib/kubelet|/var/lib/dozekube/containerd|/run/dozekube|/run/containerd/io\.containerd\.[^/]*)/'
rm -rf /run/containerd/io.containerd.* /run/containerd/s /run/containerd/runc/k8s.io /run/dozekube

# A pod's network namespace is known by its address. Its interface and routes go with it.
for namespace in /run/netns/cni-*; do
  name=${namespace##*/}
  if ip -n "$name" -4 -o address show 2>/dev/null | grep -q ' 10\.244\.'; then ip netns delete "$name"; fi
done
ip -4 -o address show to 10.244.0.0/16 | while read -r _ link _; do
  case $link in veth*) ip link delete "$link" 2>/dev/null ;; esac
done
[ ! -x /etc/dozekube/network ] || /etc/dozekube/network down || exit

# Podman may use the portmap plugin too. Its rules name the network that they are for.
foreign=$(iptables-save -t nat 2>/dev/null | grep 'dnat name: ' | grep -v 'name: ."dozekube."')
is_our_chain() {
  case $3 in
    CNI-HOSTPORT-*) [ -z "$foreign" ] || return ;;
    CNI-DN-*) case $foreign in *"$3"*) return 1 ;; esac ;;
  esac
  ! was chain "$@"
}

# Our chains go, with the rules that jump to them.
new=$(chains | while read -r family table name; do if is_our_chain "$family" "$table" "$name"; then echo "$family $table $name"; fi; done)
echo "$new" | cut -d' ' -f1,2 | sort -u | while read -r family table; do
  [ -n "$table" ] || continue
  names=$(echo "$new" | sed -n "s/^$family $table //p")
  any=$(echo "$names" | paste -sd'|')
  {
    echo "*$table"
    for name in $names; do echo ":$name - [0:0]"; done
    "$family-save" -t "$table" | grep -E "^-A .* -[jg] ($any)( |\$)" | grep -vE "^-A ($any) " | sed 's/^-A/-D/'
    for name in $names; do echo "-X $name"; done
    echo COMMIT
  } | "$family-restore" -w --noflush || exit
done || exit
