#!/usr/bin/env bash
# The work behind make install, uninstall, dist and cross. All but cross expect
# `make build` to have run: its binary writes the completions.
#
#   hack/dist.sh install|uninstall PREFIX
#   hack/dist.sh release VERSION OS/ARCH...
#   hack/dist.sh cross OS/ARCH...
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

bash_completion=share/bash-completion/completions/dozekube
zsh_completion=share/zsh/site-functions/_dozekube
fish_completion=share/fish/vendor_completions.d/dozekube.fish

die() {
	echo "Error: $*" >&2
	exit 1
}

# completion SHELL FILE
completion() {
	mkdir -p "${2%/*}"
	LC_ALL=C bin/dozekube completion "$1" >"$2"
}

# install_tree PROGRAM PREFIX
install_tree() {
	mkdir -p "$2/bin" || die "cannot write to $2. Choose another folder with: make install PREFIX=DIR"
	install -m 755 "$1" "$2/bin/dozekube"
	completion bash "$2/$bash_completion"
	completion zsh "$2/$zsh_completion"
	completion fish "$2/$fish_completion"
}

# package_version is a semantic version that orders as the builds do: an untagged build
# before any release, and one that git describes as N commits after a tag, after that tag.
package_version() {
	local version=${1#v}
	[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+ ]] || version=0.0.0-g$version
	sed -E 's/-([0-9]+)-g([0-9a-f]+)/+\1.g\2/; s/-dirty$/.dirty/; s/^([0-9.]+)\.dirty/\1+dirty/' <<<"$version"
}

release() {
	local version=$1 shell targets
	shift
	hack/setup.sh dist
	for shell in bash zsh fish; do
		completion "$shell" "bin/completions/dozekube.$shell"
	done
	completion powershell bin/completions/dozekube.ps1
	targets=$(tr '/ ' '_,' <<<"$*")
	sed -E "s/^( *targets:).*/\1 [$targets]/" .goreleaser.yaml |
		FILE_VERSION=${version#v} PACKAGE_VERSION=$(package_version "$version") LDFLAGS=${LDFLAGS:-} \
			goreleaser release --snapshot --clean --parallelism 2 --timeout 1h --config -
	# Only what is published stays.
	[[ ! -d dist/homebrew ]] || mv dist/homebrew/dozekube.rb dist/
	rm -rf dist/*/ dist/*.json dist/config.yaml
	echo "The release is in dist/"
}

# The result is thrown away, so other platforms are compiled the cheapest way.
# This machine's own takes the usual flags, which the build cache already has.
cross() {
	local platform gcflags packages
	stage=$(mktemp -d)
	trap 'rm -rf "$stage"' EXIT
	for platform; do
		gcflags='all=-N -l -dwarf=false' packages=./cmd/dozekube
		[[ $platform != "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" ]] || gcflags=
		[[ $platform != linux/* ]] || packages=./cmd/...
		echo "Compiling for $platform"
		# With GOGC, the compiler trades memory for time.
		GOGC=400 GOOS=${platform%/*} GOARCH=${platform#*/} go build -buildvcs=false -gcflags="$gcflags" -ldflags='-s -w' -o "$stage/" "$packages"
	done
}

action=${1:-}
shift || true
case $action in
install)
	install_tree bin/dozekube "$1"
	echo "Installed $1/bin/dozekube"
	[[ :$PATH: == *":$1/bin:"* ]] || echo "Add $1/bin to your PATH to use it."
	;;
uninstall) rm -f "$1/bin/dozekube" "$1/$bash_completion" "$1/$zsh_completion" "$1/$fish_completion" ;;
release | cross) "$action" "$@" ;;
*) die "the first argument is install, uninstall, release or cross" ;;
esac
