#!/bin/sh
# Fills the cache with the official parts, or with stand-ins if DOZEKUBE_OFFLINE
# is set or the downloads fail.
#
#   hack/parts.sh [GROUP...]     the groups of hack/bundle.sh; default: node addons
set -eu
cd "$(dirname "$0")/.."

case $(echo "${DOZEKUBE_OFFLINE:-}" | tr '[:upper:]' '[:lower:]') in
"" | 0 | f | false | n | no | off) offline=false ;;
*) offline=true ;;
esac

can_bundle() { grep -qsE '^ID="?(debian|ubuntu)"?$' /etc/os-release; }

if $offline && can_bundle; then
	exec hack/bundle.sh "$@"
fi

go build -o bin/fillcache ./pkg/internal/dev/fillcache
status=0
bin/fillcache -offline=$offline || status=$?
if [ $status = 40 ] && can_bundle; then
	echo "The official parts cannot be had, so stand-ins take their place."
	exec hack/bundle.sh "$@"
fi
exit $status
