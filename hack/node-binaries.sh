#!/bin/sh
# Builds the node's programs for each ARCH given and leaves them, and no others,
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
	case " $* " in *" ${arch%%.*} "*) ;; *) rm -f "$file" ;; esac
done

for arch; do
	mkdir -p "bin/linux_$arch"
	# Without the revision, a commit that leaves a program alone restarts no daemon.
	GOGC=400 CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -buildvcs=false -ldflags '-s -w' -o "bin/linux_$arch/" ./cmd/addon-controller ./cmd/auto-pause ./cmd/pod-reaper
	for program in "bin/linux_$arch"/*; do
		stem=$embedded/${program##*/}-linux-$arch
		digest=$(sha256 <"$program")
		if [ ! -f "$stem.gz" ] || [ "$(cat "$stem.sum" 2>/dev/null)" != "$digest" ]; then
			rm -f "$stem.sum"
			gzip -n -3 <"$program" >"$stem.gz"
			echo "$digest" >"$stem.sum"
		fi
	done
done
