# shellcheck shell=bash disable=SC2154,SC2086
step restic --group addons --needs micromamba

make_restic() {
	conda restic=${pin[restic]#v}
	put "$tmp/env/bin/restic" restic
}
