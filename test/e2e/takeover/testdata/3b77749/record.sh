#!/bin/sh
# Writes home/ and filled.snapshot anew, with the release's program: record.sh PATH_OF_DOZEKUBE
set -eu
dozekube=$(realpath "$1") here=$(cd "$(dirname "$0")" && pwd)
# The home records where the project was, so that folder has the same name on every machine.
work=/tmp/shop
mkdir $work
export DOZEKUBE_HOME=$work/home KUBECONFIG=$work/kubeconfig DOZEKUBE_OFFLINE=true SHELF_PASSWORD='open sesame: 43'
trap '"$dozekube" delete --all; rm -rf $work' EXIT
cp -R "$here/project/." $work
cd $work

"$dozekube" config set wait-timeout 9m
"$dozekube" start -f dozekube.yaml
"$dozekube" profile stored-shop
"$dozekube" kubectl -- apply -f workload.yaml
"$dozekube" kubectl -- wait --for=condition=Ready --timeout=5m pod/db
"$dozekube" kubectl -- exec db -- sh -c 'seq 20000 >/claim/file; seq 20000 -1 1 >/host/file'

# A node imports its own images when it boots, so the snapshot does without them.
# shellcheck disable=SC2016
"$dozekube" ssh -- 'PATH=/opt/dozekube/bin:$PATH; systemctl stop kubelet && crictl rmp -af && ctr -n k8s.io images rm --sync $(ctr -n k8s.io images ls -q) &&
  rm -r /var/lib/dozekube/containerd/imported'
"$dozekube" snapshot save filled
"$dozekube" snapshot export filled "$here/filled.snapshot" --force
"$dozekube" stop
"$dozekube" start -p stored-copy --isolated --from-snapshot filled
"$dozekube" stop -p stored-copy

rm -rf "$here/home"
cp -R home "$here/home"
rm -rf "$here"/home/profiles/*/pki "$here"/home/profiles/*/id_ed25519 "$here"/home/profiles/*/helm
