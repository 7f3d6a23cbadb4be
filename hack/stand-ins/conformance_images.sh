# shellcheck shell=bash disable=SC2154,SC2086
step conformance_images --group long --needs apt --needs gcc --needs go

# The images that the conformance tests run, under the names in Kubernetes' test/utils/image/manifest.go.
make_conformance_images() {
	local version=${pin[compiled-kubernetes]} prefix=registry.k8s.io/e2e-test-images source tools root name
	source=$(module_folder "k8s.io/kubernetes@v$version")/test/images
	kubernetes_module $version
	kubernetes_go $version build -o "$tmp/bin/" k8s.io/kubernetes/test/images/{agnhost,nonewprivs} k8s.io/sample-apiserver go.etcd.io/etcd/server/v3
	# They lie beside the suite, so that no other cluster takes one for the real image.
	local out=$out/conformance-v$version

	tools=$(conformance_tools)
	image $prefix/glibc-dns-testing:2.1.1 "$tools" '"Cmd": ["bash"]'
	echo 'user nobody nobody; events {} http { server { listen 80; root /usr/share/nginx/html; } }' >"$tools/etc/nginx.conf"
	mkdir -p "$tools"/var/{lib,log}/nginx "$tools/run"
	image $prefix/nginx:1.27.0-2 "$tools" '"Cmd": ["nginx", "-c", "/etc/nginx.conf", "-g", "daemon off;"]'

	add_program "$tools" "$tmp/bin/agnhost" /agnhost
	ln -s agnhost "$tools/agnhost-2"
	install -m 644 "$source"/agnhost/porter/localhost.{crt,key} "$tools"
	mkdir "$tools/uploads"
	echo user-defined-in-image:x:1000:1000::/:/bin/sh >>"$tools/etc/passwd"
	printf '%s\n' user-defined-in-image:x:1000: group-defined-in-image:x:50000:user-defined-in-image >>"$tools/etc/group"
	# Tests update from one to the other, so their IDs must differ.
	for name in 2.55 2.66.1; do
		image $prefix/agnhost:$name "$tools" "\"Entrypoint\": [\"/agnhost\"], \"Cmd\": [\"pause\"], \"Author\": \"$name\""
	done

	root=$(rootfs)
	add_program "$root" "$tools/bin/busybox" /bin/busybox
	build_ash
	add_program "$root" "$tmp/ash/busybox" /bin/sh
	link_applets "$root"
	image $prefix/busybox:1.37.0-2 "$root" '"Cmd": ["sh"]'

	add_program "$root" "$tmp/bin/agnhost" /agnhost
	# The test of image volumes looks for the last two words.
	echo 'NAME="Stand-in for Alpine Linux"' >"$root/etc/os-release"
	for name in kitten nautilus; do
		install -m 644 "$source/$name"/html/* "$root"
		image $prefix/$name:1.8 "$root" '"Entrypoint": ["/agnhost"], "Cmd": ["test-webserver"]'
	done

	root=$(rootfs)
	add_program "$root" "$tmp/bin/sample-apiserver" /sample-apiserver
	image $prefix/sample-apiserver:1.29.2 "$root" '"Entrypoint": ["/sample-apiserver"]'

	root=$(rootfs)
	install -D -m 6755 "$tmp/bin/nonewprivs" "$root/usr/local/bin/nnp"
	image $prefix/nonewprivs:1.4 "$root" '"Cmd": ["nnp"]'

	root=$(rootfs)
	add_program "$root" "$tmp/bin/server" /usr/local/bin/etcd
	image registry.k8s.io/etcd:3.7.0-0 "$root" '"Cmd": ["/usr/local/bin/etcd"]'

	root=$(rootfs)
	add_program "$root" "$tools/usr/bin/catatonit" /pause
	image registry.k8s.io/pause:3.10.2 "$root" '"Entrypoint": ["/pause", "-P"], "User": "65535:65535"'
}

# conformance_tools prints a new folder with the commands that tests run in their pods.
conformance_tools() {
	local root name
	root=$(rootfs)
	for name in bin sbin lib lib64; do
		mkdir -p "$root/usr/$name"
		ln -s "usr/$name" "$root/$name"
	done
	# Not busybox-static, whose shell would prefer its own nc and ip to these.
	bootstrap --variant=extract --include=bash,bind9-dnsutils,busybox,catatonit,curl,iproute2,libc-bin,netcat-openbsd,nginx \
		"$suite" "$tmp/tools.tar" >&2
	tar -x -f "$tmp/tools.tar" -C "$root" --no-same-owner --keep-directory-symlink \
		--exclude=./{dev,var,etc/{apt,hostname,resolv.conf},usr/share/{doc,locale,man},'usr/lib/*/gconv'}
	ln -s nc.openbsd "$root/bin/nc"
	link_applets "$root"
	echo "$root"
}

# build_ash compiles busybox's shell without the distribution's patches, as $tmp/ash/busybox. With them it
# drops variables with names such as data-1, which tests expect. Another test expects this shell's own error text.
build_ash() (
	local option apt=(apt-get -qq -o Dir::Etc::SourceList="$tmp/ash.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::Lists="$tmp/ash/lists" -o Dir::Cache="$tmp/ash")
	progress "compiling busybox's shell"
	echo "${sources//deb /deb-src }" >"$tmp/ash.list"
	mkdir -p "$tmp/ash/lists/partial"
	cd "$tmp/ash" || exit
	"${apt[@]}" update
	"${apt[@]}" source --download-only busybox
	tar -x -f busybox_*.orig.tar.bz2 --strip-components=1 --no-same-owner
	unset MAKEFLAGS
	make allnoconfig
	for option in LFS ASH ASH_{BASH_COMPAT,CMDCMD,ECHO,GETOPTS,INTERNAL_GLOB,JOB_CONTROL,PRINTF,RANDOM_SUPPORT,TEST} \
		FEATURE_{FANCY_ECHO,SH_MATH,SH_MATH_64,TEST_64}; do
		sed -i "s/^# CONFIG_$option is not set/CONFIG_$option=y/" .config
	done
	# It would otherwise hold the time of its build.
	KCONFIG_NOTIMESTAMP=1 make -j "$(nproc)" busybox
)

# link_applets ROOT lets its busybox be each command that ROOT lacks.
link_applets() {
	local name
	for name in $("$1/bin/busybox" --list); do
		[[ -e $1/bin/$name || -L $1/bin/$name ]] || ln -s busybox "$1/bin/$name"
	done
}
