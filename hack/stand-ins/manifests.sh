# shellcheck shell=bash disable=SC2154,SC2086
step manifests --group addons --needs go

# The files that addons list under downloads. Go modules hold the very same bytes.
make_manifests() {
	local gateway snapshots file digest
	gateway=$(module_folder sigs.k8s.io/gateway-api@${pin[gateway-api]})
	snapshots=$(module_folder github.com/kubernetes-csi/external-snapshotter/client/v8@${pin[snapshot-controller]})
	for file in "$gateway"/config/crd/standard/*.yaml "$snapshots"/config/crd/*snapshot*.yaml; do
		digest=$(sha256sum <"$file")
		put "$file" ../../manifests "${digest%% *}.yaml"
	done
}
