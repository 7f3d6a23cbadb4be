# shellcheck shell=bash disable=SC2154,SC2086
step operator --group long --needs go --image example.test/operator:v1

# build_test_program NAME builds test/testdata/NAME into $tmp/bin.
build_test_program() {
	mkdir -p "$tmp/module/$1"
	cp "$here/../test/testdata/$1/main.go" "$tmp/module/$1/"
	go -C "$tmp/module" mod init scratch
	progress "downloading modules"
	go -C "$tmp/module" get sigs.k8s.io/controller-runtime@${pin[controller-runtime]} k8s.io/{api,apimachinery,client-go}@${pin[client-go]}
	go -C "$tmp/module" mod edit -tool "scratch/$1"
	go_install
}
inputs[operator]=$(declare -f build_test_program)

# The tests' own operator. Change the image's tag when its source changes, so that it is built again.
make_operator() {
	local root
	build_test_program operator
	root=$(rootfs)
	add_program "$root" "$tmp/bin/operator" /operator
	image example.test/operator:v1 "$root" '"Entrypoint": ["/operator"], "User": "65532:65532"'
}
