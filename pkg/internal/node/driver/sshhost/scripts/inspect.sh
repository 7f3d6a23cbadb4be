# shellcheck shell=sh disable=SC2154
# Reports one fact a line. It runs as the login user and changes nothing.
echo "system $(uname -sm)"
{ read -r line <$claim; } 2>/dev/null && echo "owner $line"
[ ! -d /run/systemd/system ] || echo systemd
[ ! -L $units/multi-user.target.wants/dozekube.target ] || echo running
set -- $SSH_CONNECTION
echo "client $1"
echo "server $3"

for program in systemctl journalctl iptables iptables-save iptables-restore ip mount umount tar grep sed find xargs sha256sum; do
  command -v $program >/dev/null || echo "missing $program"
done
for program in ip6tables ip6tables-save ip6tables-restore; do
  command -v $program >/dev/null || echo "missing6 $program"
done
[ "$(cat /proc/sys/net/ipv6/conf/default/disable_ipv6 2>/dev/null)" = 0 ] || echo no-ipv6

# Sleeping needs the freezer of cgroup v2, which a hybrid host has too.
tree=/sys/fs/cgroup
if [ -d $tree/unified ]; then
  tree=$tree/unified
  controllers=$(cd /sys/fs/cgroup && echo *)
else
  controllers=$(cat $tree/cgroup.controllers 2>/dev/null)
fi
fit=cgroups
[ -e $tree/init.scope/cgroup.freeze ] || [ ! -d /run/systemd/system ] || fit=
for controller in cpu memory pids; do
  case " $controllers " in *" $controller "*) ;; *) fit= ;; esac
done
echo "$fit"

for dir in /opt /var/lib; do
  df -Pk $dir 2>/dev/null | { read -r _; read -r _ _ _ free _ && echo "disk $free"; }
done

# A unit of the same name would be shadowed by ours, and a running program would fight with ours.
for unit in containerd kubelet kube-proxy kube-apiserver etcd k3s k3s-agent rke2-server rke2-agent k0scontroller k0sworker \
  snap.microk8s.daemon-kubelite; do
  for dir in $units /usr/local/lib/systemd/system /usr/lib/systemd/system /lib/systemd/system; do
    if [ -e $dir/$unit.service ] || [ -L $dir/$unit.service ]; then
      echo "obstacle $unit.service"
      break
    fi
  done
done
grep -qs ' /\(var/\)\?run/containerd/containerd.sock$' /proc/net/unix && echo "obstacle /run/containerd/containerd.sock"
for dir in /var/lib/kubelet /var/lib/dozekube /opt/dozekube; do
  if [ -d $dir ] && { [ ! -r $dir ] || ! is_empty $dir; }; then echo "obstacle $dir"; fi
done

# State 0A is a listening socket. The port is in hex.
sed -n 's/^ *[0-9]*: [0-9A-F]*:\([0-9A-F]*\) [0-9A-F:]* 0A .*/port \1/p' /proc/net/tcp /proc/net/tcp6 2>/dev/null
ip -o address show scope global up 2>/dev/null | while read -r _ link family address flags; do
  case "$family $flags" in inet6*temporary* | inet6*deprecated* | inet6*dadfailed*) continue ;; esac
  echo "address $address"
  echo "mac ${address%/*} $(cat "/sys/class/net/$link/address" 2>/dev/null)"
done
{ ip -4 route show; ip -6 route show; } 2>/dev/null | while read -r range _; do echo "route $range"; done
