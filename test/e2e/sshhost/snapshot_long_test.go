//go:build linux && long

package sshhost

import (
	"strings"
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
  volumes: [{name: own, hostPath: {path: /home/dev/data}}, {name: empty, emptyDir: {}}, {name: new, hostPath: {path: /mnt/data}}],
  containers: [{name: db, image: "` + harness.Busybox + `", command: [sleep, infinity],
    volumeMounts: [{name: own, mountPath: /own, subPath: inner}, {name: empty, mountPath: /empty}, {name: new, mountPath: /new}]}]}}`)
	inPod := func(script string) (out string) {
		harness.Eventually(t, "the pod to run", func() error {
			r := l.TryKubectl("exec", "db", "--", "sh", "-c", script)
			out = r.Stdout
			return r.Err()
		})
		return out
	}
	inPod("echo saved | tee /empty/file /new/file")
	if r := l.Run("snapshot", "save", "one"); r.Code != 0 || !strings.Contains(r.Stderr, "leaves out: /home/dev/data\n") {
		t.Fatal(r)
	}
	inPod("echo new | tee /empty/file /own/file /new/file")

	l.Must("snapshot", "restore", "one")
	want(t, inPod("cat /empty/file /own/file /new/file"), "saved\nnew\nsaved")
	l.Must("delete")
	// What delete has left is the host's own now.
	l.Fails(80, m.start("--from-snapshot", "before-restore"), "/mnt/data/file, which is the host's own")
	want(t, m.run(t, "cat /mnt/data/file; rm -r /mnt/data"), "saved")
	l.Must(m.start("--from-snapshot", "before-restore")...)
	want(t, inPod("cat /empty/file /new/file"), "new\nnew")
	l.Must("delete")
	m.wantAsItWas(t, before)
}
