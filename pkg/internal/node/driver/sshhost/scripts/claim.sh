# shellcheck shell=sh disable=SC2154
# Marks the host as this node's, and notes what delete has to keep or put back.
# $ip_family is the cluster's. The uninstall script comes on standard input.
set -e
mkdir -p /etc/dozekube
{
  echo "$owner"
  for dir in $own_dirs $shared_dirs; do [ ! -e "$dir" ] || echo "dir $dir"; done
  for link in /sys/class/net/*; do echo "link ${link##*/}"; done
  chains | sed 's/^/chain /'
  # The kubelet, kube-proxy and our own network unit set these.
  six=
  [ "$ip_family" = ipv4 ] || six=$(cd /proc/sys && echo net/ipv6/conf/all/forwarding net/ipv6/conf/default/accept_dad net/ipv6/conf/*/accept_ra)
  for key in $six net/ipv4/ip_forward net/ipv4/conf/all/accept_redirects net/ipv4/conf/all/route_localnet \
    net/ipv4/conf/all/arp_ignore net/ipv4/conf/default/arp_ignore \
    vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    [ ! -r /proc/sys/$key ] || echo "sysctl $key $(cat /proc/sys/$key)"
  done
} >$claim.$$
# Unlike a rename, a link fails if another profile has got there first.
ln $claim.$$ $claim || ours
cat >$claim.$$.uninstall
chmod 700 $claim.$$.uninstall
mv $claim.$$.uninstall /etc/dozekube/uninstall
rm $claim.$$
