#!/usr/bin/env bash
# Runs unit tests as Windows programs, under Debian's Wine in a container with no network.
#
#   hack/wine.sh ARGUMENT...     those of go test
set -euo pipefail
cd "$(dirname "$0")/.."
image=localhost/dozekube-wine:stand-in

hack/bundle.sh wine
engine=(docker) flags=()
if ! docker info >/dev/null 2>&1; then
	engine=(podman --runtime=runc)
	flags=(--ulimit "nofile=$(ulimit -Hn):$(ulimit -Hn)" --ulimit nproc=4096:4096)
fi
"${engine[@]}" image inspect $image >/dev/null 2>&1 ||
	"${engine[@]}" load --quiet --input "${DOZEKUBE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dozekube}/stand-in/linux-amd64/wine.tar"

export GOTMPDIR
GOTMPDIR=$(mktemp -d)
name=dozekube-wine-$$
trap '"${engine[@]}" rm --force $name >/dev/null; rm -rf "$GOTMPDIR"' EXIT
# Wine's own server stays between the tests. Without the overrides, it would offer to download Mono and Gecko.
"${engine[@]}" run --detach --name $name --network=none --stop-timeout=0 "${flags[@]}" --volume "$PWD:$PWD:ro" --volume "$GOTMPDIR:$GOTMPDIR" \
	--env WINEPREFIX=/root/wine --env WINEDEBUG=-all --env WINEDLLOVERRIDES=mscoree,mshtml= --env LC_ALL=C.UTF-8 $image sleep infinity >/dev/null
"${engine[@]}" exec $name sh -c 'mkdir /root/wine && /usr/lib/wine/wineserver64 --persistent && /usr/lib/wine/wine64 wineboot --init' 2>"$GOTMPDIR/boot" ||
	{ cat "$GOTMPDIR/boot" >&2 && exit 1; }

cat >"$GOTMPDIR/run" <<-SCRIPT
	exec ${engine[*]} exec --workdir "\$PWD" $name /usr/lib/wine/wine64 "\$@"
SCRIPT
CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go test -timeout 30m -vet=off -ldflags='-s -w' -exec "sh $GOTMPDIR/run" "$@"
