#!/usr/bin/env bash
# Fills dozekube's cache with stand-ins for the official parts of a node, made
# from the machine's apt sources, conda-forge and Go modules. Each file in
# hack/stand-ins is one step.
#
#   hack/bundle.sh [STEP|GROUP...]     default: node addons
set -euo pipefail
shopt -s inherit_errexit nullglob
umask 022
PATH=$PATH:/usr/sbin

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=hack/bundle-lib.sh
. "$here/bundle-lib.sh"
# shellcheck source=hack/pins.sh
. "$here/pins.sh"

# inputs has, by step, what it reads from outside its recipe.
declare -A members needs makers inputs

# step NAME --group GROUP --needs apt|gcc|go|micromamba [--image REF]... declares make_NAME.
# The groups are node (what every cluster needs), addons (the rest of what make test
# needs) and long (what only make test-long needs). An image is made when a cluster
# first asks for it.
step() {
	local name=$1
	shift
	for (( ; $# > 0; )); do
		case $1 in
		--group) members[$2]+=" $name" ;;
		--needs) needs[$name]+=" $2" ;;
		--image) makers[$2]=$name ;;
		esac
		shift 2
	done
}
for file in "$here"/stand-ins/*.sh; do
	# shellcheck disable=SC1090
	. "$file"
done

check_tools() {
	local tool
	for tool in $(for step in "$@"; do echo "${needs[$step]}"; done | xargs -n 1 | sort -u); do
		case $tool in
		apt)
			! command -v apt-get >/dev/null || "$here/setup.sh" bundle
			find_sources
			;;
		gcc) "$here/setup.sh" compile ;;
		go) command -v go >/dev/null || die "make bundle needs Go 1.26 or later. Install it and run this again." ;;
		micromamba)
			command -v micromamba >/dev/null ||
				die "make bundle needs micromamba, which gets programs from conda-forge. Install it as the Mamba project's manual says, and put it on PATH."
			;;
		esac
	done
}

# offer_images leaves, beside the place of each image, a script that makes it.
offer_images() {
	local ref script
	mkdir -p "$out/images"
	for ref in "${!makers[@]}"; do
		script=$(image_file "$ref").make
		printf '#!/usr/bin/env bash\nDOZEKUBE_CACHE=%q exec %q %q\n' "$cache" "$here/bundle.sh" "${makers[$ref]}" >"$script.$$"
		chmod 755 "$script.$$"
		mv "$script.$$" "$script"
	done
}

show_progress() {
	local file
	while sleep 20; do
		for file in "$scratch"/*.progress; do
			printf '  %-16s %s (%d s)\n' "$(basename "$file" .progress)" "$(cat "$file" 2>/dev/null)" $SECONDS
		done
	done
}

case $(uname -sm) in
"Linux x86_64") arch=amd64 ;;
"Linux aarch64") arch=arm64 ;;
*) die "stand-ins can be made only on Linux, on amd64 or arm64. Elsewhere, let dozekube start download the official parts." ;;
esac

(($#)) || set -- node addons
wanted=()
for name in "$@"; do
	[[ -v members[$name] || -v needs[$name] ]] || die "there is no step \"$name\". The groups are: ${!members[*]}. The steps are: ${!needs[*]}"
	read -ra steps <<<"${members[$name]:-$name}"
	wanted+=("${steps[@]}")
done
mapfile -t wanted < <(printf '%s\n' "${wanted[@]}" | sort -u)

cache=$(realpath -m "${DOZEKUBE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dozekube}")
out=$cache/stand-in/linux-$arch
mkdir -p "$out/steps"
offer_images

todo=()
for step in "${wanted[@]}"; do
	is_done "$step" || todo+=("$step")
done
if ((${#todo[@]})); then
	check_tools "${todo[@]}"

	# Beside the cache, so that moving a file in is a rename. What a killed run left goes first.
	find "$out" -maxdepth 1 -name '.scratch*' -mmin +600 -exec rm -rf {} +
	scratch=$(mktemp -d -p "$out" .scratch.XXXXXX)
	chmod 755 "$scratch"
	# Each step is a process group, so that an interrupt ends all that it started.
	set -m
	pids=()
	show_progress &
	reporter=$!
	trap 'for pid in "$reporter" "${pids[@]}"; do kill -- "-$pid" 2>/dev/null || true; done; wait; rm -rf "$scratch"; exit 1' INT TERM

	echo "Making stand-ins: ${todo[*]}"
	for step in "${todo[@]}"; do
		(set +m && run_step "$step") </dev/null &
		pids+=($!)
	done
	set +m
	failed=0
	for pid in "${pids[@]}"; do
		wait "$pid" || failed=1
	done
	disown "$reporter"
	kill -- "-$reporter"
	rm -rf "$scratch"
	((failed == 0)) || exit 1
fi
echo "Stand-ins are ready in $out"
