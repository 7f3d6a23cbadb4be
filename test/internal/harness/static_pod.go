package harness

// StaticPod is a manifest for a kubelet's own folder. The API shows the pod as fixed-NODE.
const StaticPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "fixed"}, "spec": {"terminationGracePeriodSeconds": 1,
  "containers": [{"name": "fixed", "image": "` + Busybox + `", "command": ["sleep", "1d"]}]}}`
