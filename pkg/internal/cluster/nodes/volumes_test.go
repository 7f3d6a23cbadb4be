package nodes

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func decode[T any](t *testing.T, text string) (list []T) {
	if err := yaml.UnmarshalStrict([]byte(text), &list); err != nil {
		t.Fatal(err)
	}
	return list
}

func hasFiles(path string) bool { return !strings.Contains(path, "empty") }

func TestWhichVolumesWouldGoWithANode(t *testing.T) {
	nodes := decode[corev1.Node](t, `
- metadata: {name: dev, labels: {kubernetes.io/hostname: dev, zone: a, disk: dev}}
- metadata: {name: dev-m02, labels: {kubernetes.io/hostname: dev-m02, zone: a, disk: dev-m02}}`)
	on := func(key, value string) string {
		return "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " + key + ", operator: In, values: [" + value + "]}]}]}}"
	}
	volumes := decode[corev1.PersistentVolume](t, `
- {spec: {claimRef: {namespace: a, name: here}, hostPath: {path: /empty}, `+on("kubernetes.io/hostname", "dev-m02")+`}}
- {spec: {claimRef: {namespace: a, name: elsewhere}, hostPath: {path: /full}, `+on("kubernetes.io/hostname", "dev")+`}}
- {spec: {claimRef: {namespace: a, name: of-a-driver}, csi: {driver: d, volumeHandle: h}, `+on("disk", "dev-m02")+`}}
- {spec: {claimRef: {namespace: a, name: of-the-zone}, csi: {driver: d, volumeHandle: h}, `+on("zone", "a")+`}}
- {spec: {claimRef: {namespace: a, name: anywhere}, hostPath: {path: /full}}}
- {spec: {claimRef: {namespace: a, name: never-used-here}, hostPath: {path: /empty}}}
- {spec: {claimRef: {namespace: a, name: remote}, nfs: {server: s, path: /full}}}
- {metadata: {name: retained}, status: {phase: Released}, spec: {claimRef: {name: gone}, local: {path: /full}, `+on("disk", "dev-m02")+`}}
- {metadata: {name: unused}, spec: {local: {path: /empty}, `+on("disk", "dev-m02")+`}}`)
	want := []string{"PersistentVolume retained", "PersistentVolumeClaim a/anywhere", "PersistentVolumeClaim a/here", "PersistentVolumeClaim a/of-a-driver"}
	if got := volumesOn("dev-m02", nodes, volumes, hasFiles); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := volumesOn("dev-m02", nodes[:1], volumes[:2], hasFiles); !slices.Equal(got, want[2:3]) {
		t.Errorf("a node that Kubernetes has forgotten holds %q", got)
	}
}

func TestWhichHostPathsWouldGoWithANode(t *testing.T) {
	pods := decode[corev1.Pod](t, `
- metadata: {namespace: a, name: db}
  spec: {volumes: [{hostPath: {path: /mnt/data/}}, {hostPath: {path: /var/log}}, {hostPath: {path: /mnt/empty}}, {emptyDir: {}}]}
- metadata: {namespace: a, name: agent, ownerReferences: [{kind: DaemonSet, controller: true}]}
  spec: {volumes: [{hostPath: {path: /var/lib/agent}}]}`)
	if got, want := hostPathsOf(pods, hasFiles), []string{"Pod a/db (/mnt/data/)"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
