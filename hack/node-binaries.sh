#!/bin/sh
# Builds the node's program for each ARCH given and leaves those, and no others,
# where the CLI embeds them. Files change only when a program does, so that an
# unchanged CLI is not linked again.
#
#   hack/node-binaries.sh ARCH...
set -eu
cd "$(dirname "$0")/.."
embedded=pkg/internal/parts/nodebin/embedded

sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1; }

for file in "$embedded"/*-linux-*; do
	arch=${file##*-linux-}
	case "${file##*/} $* " in dozekube-node-*" ${arch%%.*} "*) ;; *) rm -f "$file" ;; esac
done

for arch; do
	program=bin/linux_$arch/dozekube-node stem=$embedded/dozekube-node-linux-$arch
	# Without the revision, a commit that leaves the program alone restarts no daemon.
	GOGC=400 CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -buildvcs=false -ldflags '-s -w' -o "$program" ./cmd/dozekube-node
	digest=$(sha256 <"$program")
	if [ ! -f "$stem.gz" ] || [ "$(cat "$stem.sum" 2>/dev/null)" != "$digest" ]; then
		rm -f "$stem.sum"
		gzip -n -3 <"$program" >"$stem.gz"
		echo "$digest" >"$stem.sum"
	fi
done
