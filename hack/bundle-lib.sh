# shellcheck shell=bash
# What hack/bundle.sh needs to run steps and to write cache entries. The
# cache's layout is described in pkg/internal/parts/bundle/cache.go and pkg/internal/parts/cache.

die() {
	echo "Error: $*" >&2
	exit 1
}

# seal FILE writes the record that makes FILE count as cached.
seal() {
	local digest
	digest=$(sha256sum <"$1")
	echo "${digest%% *} $(stat -c %s "$1")" >"$1.sum.new"
	mv "$1.sum.new" "$1.sum"
	echo "$1" >>"$made"
}

# put SOURCE FOLDER [NAME] copies a file into the cache.
put() {
	local target=$out/$2/${3:-${1##*/}}
	mkdir -p "${target%/*}"
	cp --reflink=auto "$1" "$target.new"
	chmod 755 "$target.new"
	rm -f "$target.sum"
	mv "$target.new" "$target"
	seal "$target"
}

# archive FILE REF LAYER CONFIG wraps one layer into an archive as `docker save`
# writes it. CONFIG holds the members of the image's "config" object, as JSON.
archive() {
	local target=$1 ref=$2 layer=$3 config=$4 dir digest
	dir=$(mktemp -d -p "$tmp")
	digest=$(sha256sum <"$layer")
	mv "$layer" "$dir/layer.tar"
	cat >"$dir/config.json" <<-JSON
		{"architecture": "$arch", "os": "linux", "created": "1970-01-01T00:00:00Z",
		 "config": {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
		  "Labels": {"io.dozekube.stand-in": "true"}, $config},
		 "history": [{"created_by": "make bundle"}],
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
	JSON
	echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$ref\"], \"Layers\": [\"layer.tar\"]}]" >"$dir/manifest.json"
	mkdir -p "${target%/*}"
	pack -C "$dir" -f "$target.new" manifest.json config.json layer.tar
	rm -rf "$dir" "$target.sum"
	mv "$target.new" "$target"
	seal "$target"
}

# pack is a tar whose output depends on nothing but the files' content.
pack() {
	tar -c --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --format=posix \
		--pax-option=exthdr.name=%d/PaxHeaders/%f,delete=atime,delete=ctime \
		--xattrs --xattrs-include=security.capability "$@"
}

# rootfs prints a new folder with what the upstream images have besides their program.
rootfs() {
	local root
	root=$(mktemp -d -p "$tmp")
	chmod 755 "$root"
	mkdir -p "$root/etc/ssl/certs" "$root/root"
	mkdir -m 1777 "$root/tmp"
	cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
	printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false nonroot:x:65532:65532::/:/bin/false >"$root/etc/passwd"
	printf '%s\n' root:x:0: nobody:x:65534: nonroot:x:65532: >"$root/etc/group"
	echo "$root"
}

# add_program ROOT SOURCE PATH copies a program and the libraries it is linked to.
add_program() {
	local library
	install -D -m 755 "$2" "$1$3"
	for library in $(ldd "$2" 2>/dev/null | grep -oE '/[^ ]+ \(' | tr -d '('); do
		install -D -m 755 "$library" "$1$library"
	done
}

# image REF ROOT CONFIG turns a folder into the stand-in for an upstream image.
image() {
	pack -C "$2" -f "$2.tar" .
	archive "$(image_file "$1")" "$1" "$2.tar" "$3"
}

# image_file REF prints where the cache keeps an image.
image_file() {
	local name=${1//\//+}
	echo "$out/images/${name//:/=}.tar"
}

# go_module PACKAGE@VERSION... makes the programs tools of a scratch module,
# since `go install` refuses a module that has replace lines.
go_module() {
	local tool
	mkdir -p "$tmp/module"
	go -C "$tmp/module" mod init scratch
	for tool in "$@"; do
		go -C "$tmp/module" mod edit -tool "${tool%@*}"
	done
	progress "downloading modules"
	go -C "$tmp/module" get "$@"
}

# go_install builds the scratch module's tools into $tmp/bin.
go_install() (
	export CGO_ENABLED=0 GOBIN=$tmp/bin GOWORK=off GOFLAGS=-mod=mod
	export GOGC=400 # The compiler trades memory for time.
	unset GOOS GOARCH
	local total count=0 line
	cd "$tmp/module" || exit
	total=$(go list -deps tool | wc -l)
	go install -v -trimpath -gcflags=all=-dwarf=false -ldflags='-s -w' tool 2>&1 | while read -r line; do
		echo "$line"
		progress "compiled $((++count)) of at most $total packages"
	done
)

# go_build PACKAGE@VERSION... builds programs into $tmp/bin.
go_build() {
	go_module "$@"
	go_install
}

# conda PACKAGE... installs into $tmp/env, one step at a time since they share a package cache.
conda() {
	progress "installing from conda-forge"
	flock "$out/steps/.conda.lock" micromamba create -y -q -p "$tmp/env" --override-channels -c conda-forge "$@"
}

# progress TEXT says what the running step is doing.
progress() { echo "$*" >"$tmp.progress"; }

# recipe STEP identifies how a step is done, so that changing it, or a pin that it names, redoes the step.
recipe() {
	local text named='\$\{(pin|image)\[[-.a-z0-9]+\](#v)?\}'
	text=$(
		declare -f "make_$1" archive image rootfs add_program pack
		printf %s. "${inputs[$1]:-}"
	)
	while [[ $text =~ $named ]]; do
		text=${text//"${BASH_REMATCH[0]}"/${BASH_REMATCH[0]@P}}
	done
	printf %s "${text%.}" | cksum
}

# is_done STEP succeeds if the step ran with this recipe and all that it made is still there.
is_done() {
	local line
	[[ -f $out/steps/$1 ]] || return 1
	{
		read -r line
		[[ $line == "$(recipe "$1")" ]] || return 1
		while read -r line; do
			[[ -s $out/$line && -s $out/$line.sum ]] || return 1
		done
	} <"$out/steps/$1"
}

# run_step STEP runs make_STEP, and shows its output only if it fails.
run_step() {
	local step=$1 started=$SECONDS file
	tmp=$scratch/$step made=$scratch/$step.made
	mkdir -p "$tmp"
	trap 'rm -f "$tmp.progress"' EXIT
	progress "waiting for another make bundle"
	exec 9>"$out/steps/.$step.lock"
	flock 9
	! is_done "$step" || return 0
	progress working
	# Testing the subshell's status directly would turn errexit off inside it.
	("make_$step") >"$tmp.log" 2>&1 &
	if ! wait $!; then
		tail -n 30 "$tmp.log" >&2
		die "could not make the stand-in for $step. Correct the cause above and run make bundle again."
	fi
	{
		recipe "$step"
		while read -r file; do echo "${file#"$out/"}"; done <"$made"
	} >"$out/steps/$step"
	printf '  %-16s ready after %3d s\n' "$step" $((SECONDS - started))
}

# bootstrap runs mmdebstrap on the distribution's own sources, leaving third parties' out.
bootstrap() {
	local proxy=
	progress "unpacking packages"
	eval "$(apt-config shell proxy Acquire::http::Proxy)"
	TMPDIR=/var/tmp mmdebstrap ${proxy:+--aptopt="Acquire::http::Proxy \"$proxy\""} "$@" - <<<"$sources"
}

# find_sources sets $suite and $sources, which bootstrap needs.
find_sources() {
	local id
	# shellcheck disable=SC1091
	read -r id suite < <(. /etc/os-release && echo "${ID:-} ${VERSION_CODENAME:-}")
	[[ $id == debian || $id == ubuntu ]] || die "stand-ins can be made only on Debian and Ubuntu. Elsewhere, let dozekube start download the official parts."
	# shellcheck disable=SC2016
	sources=$(apt-get indextargets --format '$(ORIGIN) $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' |
		awk -v id="$id" 'tolower($1) == id && $3 !~ /-(backports|proposed)/ && ($4 == "main" || $4 == "universe") {
			print "deb [signed-by=/usr/share/keyrings/" id "-archive-keyring.gpg]", $2, $3, $4 }' | sort -u)
	[[ $sources ]] || die "apt knows no $id packages yet. Run: sudo apt-get update"
}
