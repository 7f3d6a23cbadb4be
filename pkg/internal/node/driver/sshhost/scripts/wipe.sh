# shellcheck shell=sh disable=SC2154
# Removes what is left after `dozekube-node leave` and remove-sets.sh, and last of all the claim.
for dir in $own_dirs $shared_dirs; do
  if ! was dir "$dir"; then
    # Other software may have come to keep its namespaces there.
    [ "$dir" != /run/netns ] || is_empty "$dir" || continue
    unmount "^$dir(/|\$)"
    case $dir in
      # We put no files in these, so any that are there now are somebody else's.
      /etc/* | /opt/c* | /usr/* | /var/lib/containerd) find "$dir" -depth -type d -empty -delete 2>/dev/null ;;
      /var/lib/cni) rm -f "$dir"/results/dozekube-* "$dir"/results/cni-loopback-*; find "$dir" -depth -type d -empty -delete 2>/dev/null ;;
      *) rm -rf "$dir" || exit ;;
    esac
  fi
done
# A folder that was there before may be a disk of its own, so it is only emptied.
for dir in $own_dirs; do
  [ -d "$dir" ] || continue
  unmount "^$dir/"
  find "$dir/" -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf {} + || exit
done
rm -f /var/lib/cni/results/dozekube-*
# Pods' logs in folders that were there before: no other kubelet ran here since the claim.
find /var/log/pods /var/log/containers -mindepth 1 -maxdepth 1 -newer $claim -exec rm -rf {} + 2>/dev/null

# An interface that is new since the claim may be another program's bridge, which needs forwarding.
keep=
for link in /sys/class/net/*; do was link "${link##*/}" || keep=forwarding; done
grep '^sysctl ' $claim | while read -r _ key value; do
  case "$keep $key" in 'forwarding '*forward* | 'forwarding '*/accept_ra) continue ;; esac
  [ "$(cat "/proc/sys/$key")" = "$value" ] || echo "$value" >"/proc/sys/$key"
done 2>/dev/null

rmdir $units/dozekube.target.wants 2>/dev/null
find /etc/dozekube -mindepth 1 -maxdepth 1 ! -path $claim -exec rm -rf {} + || exit
rm -rf /etc/dozekube
