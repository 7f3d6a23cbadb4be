# shellcheck shell=sh disable=SC2154
# Removes what the file sets have installed, going by the fileset package's inventories.
tab=$(printf '\t')
sets=/etc/dozekube/sets
listed() { cat $sets/* 2>/dev/null | sed -n "s/^$1$tab//p"; }

# Units of the host's own that were restarted for one of our files must forget it again.
affected=$({ listed file; listed secret; } | cut -sf2- | tr '\t' '\n' | sort -u)
for unit in $({ listed unit; listed file | cut -f1 | sed -n "s,^$units/\([^/]*\)\$,\1,p"; } | sort -u); do
  systemctl -q disable --no-reload "$unit" 2>/dev/null
  systemctl stop "$unit" 2>/dev/null
done
for set in "$sets"/*; do
  [ ! -e "$set" ] || while IFS=$tab read -r kind path _; do
    case $kind in file | secret | stamped) ;; *) continue ;; esac
    dir=${path%/*} name=${path##*/}
    [ "$kind" != stamped ] || rm -f "$dir/.$name.sha256"
    rm -f "$path" && rm -rf "$dir/.dozekube-${set##*/}" || exit
  done <"$set"
done
listed dir | sort -r | while IFS= read -r dir; do rmdir "$dir" 2>/dev/null; done
systemctl daemon-reload
for unit in $affected; do systemctl try-restart "$unit" 2>/dev/null; done
