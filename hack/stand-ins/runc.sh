# shellcheck shell=bash disable=SC2154,SC2086
step runc --group node --needs go --needs gcc

# Static and with seccomp, as upstream's is. It resolves paths in Go, where upstream's has libpathrs.
make_runc() {
	go_module github.com/opencontainers/runc@${pin[runc]}
	progress compiling
	CGO_ENABLED=1 GOWORK=off GOFLAGS=-mod=mod go -C "$tmp/module" build -o "$tmp/runc" -trimpath -gcflags=all=-dwarf=false \
		-tags seccomp,urfave_cli_no_docs,netgo,osusergo -ldflags '-s -w -linkmode external -extldflags -static' github.com/opencontainers/runc
	put "$tmp/runc" runc
}
