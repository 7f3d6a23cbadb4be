# shellcheck shell=bash disable=SC2154
step shop --group long --needs go --needs apt --image example.test/shop:v1 --image example.test/redis:v1
step shop_servers --group long --needs apt --needs micromamba --image example.test/postgresql:v1 --image example.test/prometheus:v1
inputs[shop]=$(declare -f build_test_program && cat "$here/../test/testdata/shop/main.go")

# The applications of the twin test, and their queue.
make_shop() {
	local root
	build_test_program shop
	root=$(rootfs)
	add_program "$root" "$tmp/bin/shop" /shop
	image example.test/shop:v1 "$root" '"Entrypoint": ["/shop"], "User": "65532"'
	root=$(packages redis-server)
	image example.test/redis:v1 "$root" '"Entrypoint": ["redis-server", "--save", "", "--protected-mode", "no"], "User": "65534"'
}

# The larger servers of its long form.
make_shop_servers() {
	local root
	root=$(packages postgresql,dash,coreutils)
	ln -s "$(cd "$root" && echo usr/lib/postgresql/*/bin)" "$root/postgresql"
	image example.test/postgresql:v1 "$root" '"User": "65534"'
	conda prometheus
	root=$(rootfs)
	add_program "$root" "$tmp/env/bin/prometheus" /prometheus
	image example.test/prometheus:v1 "$root" '"Entrypoint": ["/prometheus"], "User": "65534"'
}

# packages NAME,... prints a new folder with the files of Debian's packages, and of those that they need.
packages() {
	local root
	root=$(rootfs)
	bootstrap --variant=extract --include="$1" "$suite" "$root.packages.tar" >&2
	tar -x -f "$root.packages.tar" -C "$root" --no-same-owner --skip-old-files --exclude=./dev --exclude='./usr/share/'{doc,locale,man} --exclude='lib'{LLVM,z3}'*'
	echo "$root"
}
