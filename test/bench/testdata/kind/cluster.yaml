apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking: {disableDefaultCNI: true}
# These are the settings that dozekube makes for itself in a container.
featureGates: {KubeletInUserNamespace: true}
kubeadmConfigPatches:
  - "{kind: KubeletConfiguration, oomScoreAdj: 0, maxOpenFiles: 20000}"
