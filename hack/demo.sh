#!/usr/bin/env bash
# `make run`: starts a cluster, lets it fall asleep and wakes it, measuring each stage.
set -euo pipefail
cd "$(dirname "$0")/.."

profile=demo
interval=10s
dozekube() { bin/dozekube -p $profile "$@"; }
show() { printf '\n$ bin/dozekube -p %s %s\n' $profile "$*"; }

# cpu prints what the whole node uses over five seconds, by the kernel's own count.
cpu() {
  # shellcheck disable=SC2016 # The node's shell expands these.
  dozekube ssh -- 'f=/sys/fs/cgroup/unified/cpu.stat; [ -e $f ] || f=/sys/fs/cgroup/cpu.stat
    sleep 1; read -r _ a <$f; sleep 5; read -r _ b <$f; echo $((b - a))' </dev/null |
    awk '{ printf "%.2f%% of a core", $1 / 5e4 }'
}

# timed runs a command and leaves its duration, in seconds, in $took.
timed() {
  local TIMEFORMAT=%R
  { took=$({ time "$@" >&3 2>&4; } 2>&1); } 3>&1 4>&2
}

show start --auto-pause-interval=$interval
dozekube start --auto-pause-interval=$interval

show kubectl -- get pods -A
dozekube kubectl -- get pods -A
awake_cpu=$(cpu)
# By now the start's own work is over, and does not slow the call.
timed dozekube kubectl -- get nodes >/dev/null
awake_call=$took

printf '\nAwake, the node uses %s. Now nobody touches it for %s ...\n' "$awake_cpu" $interval
for ((tries = 600; ; tries--)); do
  status=$(dozekube status -o json)
  [[ ! $status =~ \"State\":\ *\"Paused\" ]] || break
  if ((tries == 0)); then
    dozekube status
    echo "The cluster did not fall asleep. The status above says what keeps it awake." >&2
    exit 1
  fi
  sleep 0.5
done

show status
dozekube status
asleep_cpu=$(cpu)

show kubectl -- get nodes
timed dozekube kubectl -- get nodes

cat <<END

          CPU                 kubectl get nodes
$(printf '%-9s %-19s %s s\n' Awake "$awake_cpu" "$awake_call" Asleep "$asleep_cpu" "$took")

The cluster is yours, as the kubectl context "$profile".
  Change the interval:  bin/dozekube -p $profile addons configure auto-pause
  See the addons:       bin/dozekube -p $profile addons list
  Delete it:            bin/dozekube -p $profile delete
END
