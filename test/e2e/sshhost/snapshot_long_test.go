//go:build linux && long

package sshhost

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongSnapshotOfAHost(t *testing.T) {
	l := newLab(t)
	m := l.newMachine()
	m.run(t, "mkdir -p /home/dev/data/inner; echo old >/home/dev/data/inner/file")
	before := m.snapshot(t)
	l.Must(m.start()...)
	// A subPath is a mount of the user's own folder inside the kubelet's, which a restore must leave alone.
	l.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {terminationGracePeriodSeconds: 1,
  volumes: [{name: own, hostPath: {path: /home/dev/data}}, {name: empty, emptyDir: {}}],
  containers: [{name: db, image: "` + harness.Busybox + `", command: [sleep, infinity],
    volumeMounts: [{name: own, mountPath: /own, subPath: inner}, {name: empty, mountPath: /empty}]}]}}`)
	inPod := func(script string) (out string) {
		harness.Eventually(t, "the pod to run", func() error {
			r := l.TryKubectl("exec", "db", "--", "sh", "-c", script)
			out = r.Stdout
			return r.Err()
		})
		return out
	}
	inPod("echo saved >/empty/file")
	l.Must("snapshot", "save", "one")
	inPod("echo new | tee /empty/file /own/file")

	l.Must("snapshot", "restore", "one")
	want(t, inPod("cat /empty/file /own/file"), "saved\nnew")
	l.Must("delete")
	l.Must(m.start("--from-snapshot", "before-restore")...)
	want(t, inPod("cat /empty/file"), "new")
	l.Must("delete")
	m.wantAsItWas(t, before)
}
