# shellcheck shell=bash disable=SC2154
step operator --group long --needs go --image example.test/operator:v1

# The tests' own operator. Change the image's tag when its source changes, so that it is built again.
make_operator() {
	local root
	mkdir -p "$tmp/module/operator"
	cp "$here/../test/testdata/operator/main.go" "$tmp/module/operator/"
	go -C "$tmp/module" mod init scratch
	progress "downloading modules"
	go -C "$tmp/module" get sigs.k8s.io/controller-runtime@v0.24.1 k8s.io/{api,apimachinery,client-go}@v0.36.3
	go -C "$tmp/module" mod edit -tool scratch/operator
	go_install
	root=$(rootfs)
	add_program "$root" "$tmp/bin/operator" /operator
	image example.test/operator:v1 "$root" '"Entrypoint": ["/operator"], "User": "65532:65532"'
}
