# shellcheck shell=bash disable=SC2154
step restic --group addons --needs micromamba

make_restic() {
	conda restic=0.18.1
	put "$tmp/env/bin/restic" restic
}
