//go:build long

package autopause

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// No token lives for less than ten minutes, which is why this file has a build tag.
func TestLongTokensAreRenewedBeforeTheyExpire(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: holder}, spec: {
  volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token, expirationSeconds: 600}}]}}],
  containers: [{name: main, image: %q, command: [sleep, "9999"], volumeMounts: [{name: token, mountPath: /token}]}]}}`, harness.Busybox))
	c.waitReady("holder")
	valid := func(token string) bool {
		cmd := c.KubectlCommand("create", "--validate=false", "-f", "-", "-o", "jsonpath={.status.authenticated}")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: %q}}`, token))
		return harness.Finish(cmd).Stdout == "true"
	}
	old := c.inPod("holder", "cat /token/token")
	equal(t, "the first token's validity", valid(old), true)
	before := c.history()

	wakes := c.asleep()
	// The API server allows a minute beyond the expiry.
	time.Sleep(11*time.Minute + 5*time.Second)
	c.stillAsleep(wakes + 1)
	c.wokenBy(wakes, "pod default/holder needs a new token")
	renewed := c.inPod("holder", "cat /token/token")
	equal(t, "the first token's validity", valid(old), false)
	equal(t, "the present token's validity", valid(renewed), true)
	equal(t, "the history", c.history(), before)
}

func TestLongAChangedConfigMapReachesItsVolume(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Kubectl("create", "configmap", "settings", "--from-literal=text=old")
	c.Apply(fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {volumes: [{name: settings, configMap: {name: settings}}],
  containers: [{name: main, image: %q, command: [sleep, "9999"], volumeMounts: [{name: settings, mountPath: /settings}]}]}}`, harness.Busybox))
	c.waitReady("reader")
	c.asleep()
	c.Kubectl("patch", "configmap", "settings", "-p", `{"data": {"text": "new"}}`)
	c.wokenBy(c.asleep(), "a change to a volume of pod default/reader")
	c.asleep()
	equal(t, "the file", c.inPod("reader", "cat /settings/text"), "new")
}

func TestLongALongPauseByHandLeavesTheNodeReady(t *testing.T) {
	t.Parallel()
	c := cluster{harness.New(t)}
	c.Start()
	c.RunPod("web", server)
	before := c.history()
	c.Must("pause")
	time.Sleep(longSleep)
	c.Must("unpause")
	c.RunPod("late", "sleep 9999")
	// The controller manager and the kubelet each get time to pass judgement.
	time.Sleep(15 * time.Second)
	equal(t, "the history", c.history(), before)
}

func TestLongCallsAtTheMomentOfFreezing(t *testing.T) { testCycles(t, start(t), 200) }
