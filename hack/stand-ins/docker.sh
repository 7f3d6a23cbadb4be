# shellcheck shell=bash disable=SC2154
step docker --group long --needs apt

# The daemon behind docker-env, and the client's buildx for the tests. Debian 13 is
# the first to have one with the containerd image store, and its build runs on Debian 12.
make_docker() {
	local keyring=/usr/share/keyrings/debian-archive-keyring.gpg package
	[[ -f $keyring ]] || die "the stand-in for Docker needs the package debian-archive-keyring."
	mkdir -p "$tmp/lists/partial" "$tmp/cache/archives/partial"
	echo "deb [signed-by=$keyring] http://deb.debian.org/debian trixie main" >"$tmp/sources.list"
	local apt=(apt-get -o Dir::Etc::SourceList="$tmp/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o Dir::State::Lists="$tmp/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$tmp/cache")
	progress "downloading packages"
	cd "$tmp" || exit
	"${apt[@]}" update
	"${apt[@]}" download docker.io docker-buildx tini
	for package in *.deb; do
		dpkg-deb -x "$package" files
	done
	put files/usr/sbin/dockerd docker
	put files/usr/sbin/docker-proxy docker
	put files/usr/bin/tini-static docker docker-init
	put files/usr/libexec/docker/cli-plugins/docker-buildx docker
}
