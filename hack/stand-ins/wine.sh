# shellcheck shell=bash disable=SC2154
step wine --group wine --needs apt

# Go's programs need bcryptprimitives.dll, which the Wine of Debian 12 lacks.
make_wine() {
	bootstrap_debian trixie --variant=minbase --include=wine64 "$tmp/wine.tar"
	archive "$out/wine.tar" localhost/dozekube-wine:stand-in "$tmp/wine.tar" '"Cmd": ["/bin/bash"]'
}
