#!/bin/sh
# Builds the dozekube of an earlier release from this repository's history, as bin/dozekube-COMMIT.
#
#   hack/released.sh COMMIT
set -eu
cd "$(dirname "$0")/.."
binary=$PWD/bin/dozekube-$1

if [ ! -x "$binary" ]; then
	git cat-file -e "$1" || { echo "This clone lacks commit $1. Get it with: git fetch --unshallow" >&2 && exit 1; }
	source=$(mktemp -d)
	trap 'rm -rf "$source"' EXIT
	git archive "$1" | tar -x -C "$source"
	make -C "$source" build VERSION="$1" >&2
	mkdir -p bin
	mv "$source/bin/dozekube" "$binary"
fi
