//go:build long

package clusterfile

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// names serves, on port 8080 of each node that it may run on, the name of that node.
const names = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: names}
spec:
  selector: {matchLabels: {app: names}}
  template:
    metadata: {labels: {app: names}}
    spec:
      terminationGracePeriodSeconds: 1
      hostNetwork: true
      containers:
        - name: web
          image: ` + harness.Busybox + `
          command: [sh, -c, "mkdir -p /site; hostname >/site/page; trap exit TERM; httpd -f -p 8080 -h /site & wait"]
`

func TestLongEachNodeFollowsItsEntry(t *testing.T) {
	h := newProject(t)
	worker := h.Profile + "-m02"
	marks := func(h *harness.H, node string) string {
		return h.Kubectl("get", "node", node, "-o", `jsonpath={.metadata.labels.tier},{.metadata.labels.mine},{.metadata.labels.node-role\.kubernetes\.io/db},{.spec.taints[*].key}`)
	}
	// These lie below the ports that dozekube and outgoing connections take.
	port, other := 16000+os.Getpid()%1000*2, 16001+os.Getpid()%1000*2
	nodes := func(h *harness.H, first, second string) {
		write(h, file, header+"nodes:\n- {"+first+"}\n- {"+second+"}\n")
	}
	publish := func(port int) string { return fmt.Sprintf("ports: [%d:8080]", port) }

	write(h, file, header+"nodes:\n- {labels: {tier: web}, "+publish(port)+"}\n")
	h.Start("-f", file)
	h.Apply(names)
	waitForPage(h, port, h.Profile+"\n")

	h.Step("a worker that is added has its taint before any pod gets there", func(_ *testing.T, h *harness.H) {
		nodes(h, "labels: {tier: web}, "+publish(port), "labels: {tier: db, node-role.kubernetes.io/db: yes}, taints: [db:NoSchedule], mounts: [src:/src]")
		h.Start("-f", file)
		want(h, marks(h, h.Profile)+" "+marks(h, worker), "web,,, db,,yes,db")
		want(h, h.Kubectl("get", "pods", "-l", "app=names", "-o", "jsonpath={.items[*].spec.nodeName}"), h.Profile)
		want(h, h.SSHOn(worker, "cat /src/hello")+h.SSH("[ ! -e /src ]"), "from the project")
		h.Must("profile", "export", "-f", "project/exported.yaml")
		want(h, plan(h, "-f", "project/exported.yaml"), "")
	})
	h.Step("what is dropped goes, the user's own stays, and a port moves to another node", func(t *testing.T, h *harness.H) {
		h.Kubectl("label", "node", worker, "mine=1")
		h.Kubectl("taint", "node", worker, "mine:PreferNoSchedule")
		h.SSHOn(worker, "mkdir /opt/app && echo kept >/opt/app/file")
		// A shared folder that is gone must not keep the node from giving it up.
		if err := os.RemoveAll(filepath.Join(h.Dir, "project/src")); err != nil {
			t.Fatal(err)
		}
		nodes(h, "", "labels: {tier: cache}, "+publish(port))
		h.Start("-f", file)
		want(h, marks(h, h.Profile)+" "+marks(h, worker), ",,, cache,1,,mine")
		waitForPage(h, port, worker+"\n")
	})
	h.Step("a mount that the engine refuses is undone", func(_ *testing.T, h *harness.H) {
		nodes(h, "", "labels: {tier: cache}, mounts: [dozekube.yaml:/root], "+publish(other))
		h.Fails(50, []string{"start", "-f", file}, "was undone", "/root")
		waitForPage(h, port, worker+"\n")
	})
	h.Step("a change that is cut short, and whose port is then taken, is undone", func(t *testing.T, h *harness.H) {
		nodes(h, "", "labels: {tier: cache}, "+publish(other))
		h.CutAt(syscall.SIGKILL, "gets a new container", "start", "-f", file)
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(other))
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		h.Fails(14, []string{"start"}, "was undone", "in use")
		waitForPage(h, port, worker+"\n")
	})
	h.Step("a stopped cluster changes, and one that is cut short goes on", func(t *testing.T, h *harness.H) {
		h.Must("stop")
		nodes(h, "", "labels: {tier: cache}, "+publish(0))
		h.CutAt(os.Interrupt, "gets a new container", "start", "-f", file)
		h.Start()
		waitForPage(h, h.Status().Ports[0].HostPort, worker+"\n")
		want(h, h.SSHOn(worker, "cat /opt/app/file"), "kept")
	})
	h.Step("a worker that takes a deleted one's place takes its entry", func(_ *testing.T, h *harness.H) {
		h.Must("node", "delete", worker, "--force")
		h.Must("node", "add")
		want(h, marks(h, worker), "cache,,,")
		waitForPage(h, h.Status().Ports[0].HostPort, worker+"\n")
	})
}
