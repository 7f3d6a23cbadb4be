# shellcheck shell=sh
# Goes before each of the other scripts. $owner names the profile and the node.
units=/etc/systemd/system
# The claim holds the owner's line, and then how the host was before.
claim=/etc/dozekube/host

# Nothing but dozekube may have files in these. /etc/dozekube is apart, since the claim must go last.
own_dirs="/opt/dozekube /var/lib/dozekube /var/lib/kubelet /run/dozekube"
# The kubelet, containerd and the CNI plugins make these if they are missing.
shared_dirs="/run/containerd /run/netns /var/log/pods /var/log/containers /var/lib/cni /var/lib/containerd
  /etc/cni /etc/containerd /etc/kubernetes/manifests /etc/kubernetes /opt/cni /opt/containerd /usr/libexec/kubernetes /var/run/kubernetes"

ours() { { read -r line <$claim; } 2>/dev/null && [ "$line" = "$owner" ]; }

# was KIND NAME: whether the host had that before the claim.
was() { grep -qxF "$*" $claim; }

is_empty() { ! ls -A "$1" 2>/dev/null | grep -qvx lost+found; }

# chains prints "PROGRAM TABLE CHAIN" for each packet filter chain of Kubernetes or the portmap plugin.
chains() {
  for family in iptables ip6tables; do
    $family-save 2>/dev/null | while read -r word _; do
      case $word in
        \**) table=${word#?} ;;
        :KUBE-* | :CNI-HOSTPORT-* | :CNI-DN-*) echo "$family $table ${word#?}" ;;
      esac
    done
  done
}

# mounts PATTERN prints the mount points that match, the latest first.
mounts() { cut -d' ' -f5 /proc/self/mountinfo | grep -E "$1" | tac; }

# unmount PATTERN ends the script if anything stays mounted, since that may be the user's own data.
unmount() {
  mounts "$1" | while read -r point; do umount -l "$(printf %b "$(printf %s "$point" | sed 's/\\/\\0/g')")" 2>/dev/null; done
  left=$(mounts "$1")
  [ -z "$left" ] || { echo "cannot unmount $left" >&2; exit 1; }
}
