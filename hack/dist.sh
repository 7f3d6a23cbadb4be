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

# deb_version orders as the versions do: a pre-release before its release, and an untagged build before any.
deb_version() {
	local version=${1#v}
	[[ $1 =~ ^v?[0-9]+\.[0-9]+ ]] || version=0~$version
	sed -E 's/-(alpha|beta|rc)/~\1/; s/[^A-Za-z0-9.+~]/+/g' <<<"$version"
}

# deb PROGRAM VERSION ARCH
deb() {
	local root=$stage/deb-$3
	zsh_completion=share/zsh/vendor-completions/_dozekube install_tree "$1" "$root/usr"
	mkdir -p "$root/DEBIAN" "$root/usr/share/doc/dozekube"
	cp LICENSE "$root/usr/share/doc/dozekube/copyright"
	cat >"$root/DEBIAN/control" <<-CONTROL
		Package: dozekube
		Version: $(deb_version "$2")
		Architecture: $3
		Maintainer: ${DEB_MAINTAINER:-The dozekube project}
		Installed-Size: $(du -sk "$root/usr" | cut -f 1)
		Recommends: ca-certificates, docker.io | docker-ce | podman
		Section: devel
		Priority: optional
		Homepage: https://github.com/dozekube/dozekube
		Description: Kubernetes cluster for development that sleeps when idle
		 dozekube starts a Kubernetes cluster in containers or on hosts reached over
		 SSH, manages its addons, and freezes it while nobody uses it.
	CONTROL
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/dozekube_${2#v}_$3.deb" >/dev/null
}

release() {
	local version=$1 platform os arch name program shell
	shift
	[[ $* != *windows/* ]] || hack/setup.sh dist
	[[ $* != *linux/* ]] || command -v dpkg-deb >/dev/null || die "make dist needs dpkg-deb for the .deb packages. Install dpkg."
	stage=$(mktemp -d)
	trap 'rm -rf "$stage"' EXIT
	rm -rf dist
	mkdir dist
	for platform; do
		os=${platform%/*} arch=${platform#*/}
		name=dozekube_${version#v}_${os}_$arch
		program=$stage/$name/dozekube$(GOOS=$os go env GOEXE)
		echo "Building $name"
		GOOS=$os GOARCH=$arch go build -ldflags "${LDFLAGS:-}" -o "$program" ./cmd/dozekube
		cp LICENSE "$stage/$name/"
		for shell in bash zsh fish; do
			completion "$shell" "$stage/$name/completions/dozekube.$shell"
		done
		completion powershell "$stage/$name/completions/dozekube.ps1"
		if [[ $os == windows ]]; then
			(cd "$stage" && zip -qr - "$name") >"dist/$name.zip"
		else
			tar -czf "dist/$name.tar.gz" -C "$stage" --owner=0 --group=0 --numeric-owner "$name"
		fi
		[[ $os != linux ]] || deb "$program" "$version" "$arch"
	done
	(cd dist && if command -v sha256sum >/dev/null; then sha256sum dozekube_*; else shasum -a 256 dozekube_*; fi) >dist/SHA256SUMS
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
