package apply

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// moment is a change in the cluster, some seconds into a wait.
type moment struct {
	second   int
	manifest string
}

func podOf(addon, name, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {restartPolicy: Always, nodeName: n1, %s}, status: {%s},
  metadata: {name: %s, namespace: default, labels: {app: %[3]s, dozekube.io/addon: %s},
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[3]s, controller: true}]}}`, spec, status, name, addon)
}

func web(status string) string { return podOf("x", "web", "", status) }

func waiting(reason string) string {
	return `containerStatuses: [{name: c, image: a/b, state: {waiting: {reason: ` + reason + `, message: why}}}]`
}

func crashed(run int) string {
	return fmt.Sprintf(`containerStatuses: [{name: c, state: {terminated: {exitCode: 3, reason: Error, containerID: run-%d}}}]`, run)
}

func pulls(reason, message string, count int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s, namespace: default}, reason: %[1]s, message: %s, count: %d, involvedObject: {uid: web}}`, reason, message, count)
}

func TestWaitTellsHopelessFromSlow(t *testing.T) {
	const (
		serving = `conditions: [{type: Ready, status: "True"}]`
		running = `containerStatuses: [{name: c, state: {running: {}}}]`
	)
	creating, recovers := waiting("ContainerCreating"), moment{400, web(serving)}
	crashLoop := []moment{{1, web(crashed(1))}, {2, web(crashed(2))}, {12, web(crashed(3))}}
	firstPullFails := []moment{{1, pulls("Pulling", "a/b", 1)}, {1, pulls("Failed", "Failed to pull", 1)}, {1, web(waiting("ImagePullBackOff"))}, {12, pulls("Pulling", "a/b", 2)}}
	secretVolume := podOf("x", "web", "volumes: [{name: v, secret: {secretName: key}}]", "phase: Pending")
	for name, c := range map[string]struct {
		story    []moment
		starting bool
		// want is empty if the wait succeeds. It ends at most four seconds after at.
		want string
		at   int
	}{
		"a pull fails twice":         {append(firstPullFails[:4:4], moment{12, pulls("Failed", "Failed to pull", 2)}), false, "dozekube image load a/b", 12},
		"a big pull after a failure": {append(firstPullFails[:4:4], recovers), true, "", 400},
		"a big pull":                 {[]moment{{1, web(creating)}, recovers}, true, "", 400},
		"a slow start":               {[]moment{{1, web(running)}, recovers}, true, "", 400},
		"no such name":               {[]moment{{1, web(waiting("InvalidImageName"))}}, false, "InvalidImageName", 1},
		"a crash loop at start":      {crashLoop, true, "exited with code 3", 12},
		"three crashes at enable":    {append(crashLoop[:3:3], recovers), false, "", 400},
		"five crashes at enable":     {append(crashLoop[:3:3], moment{32, web(crashed(4))}, moment{72, web(crashed(5))}), false, "exited with code 3", 72},
		"two crashes, then slow":     {[]moment{crashLoop[0], crashLoop[1], {12, web(running)}, recovers}, true, "", 400},
		"crashes while DNS starts":   {append(crashLoop[:3:3], moment{1, podOf("dns", "dns", "", creating)}, moment{20, podOf("dns", "dns", "", serving)}, recovers), true, "", 400},
		"and one after it":           {append(crashLoop[:3:3], moment{1, podOf("dns", "dns", "", creating)}, moment{20, podOf("dns", "dns", "", serving)}, moment{32, web(crashed(4))}), true, "code 3", 32},
		"a missing key":              {[]moment{{1, web(waiting("CreateContainerConfigError"))}}, true, "CreateContainerConfigError: why", 20},
		"a missing Secret":           {[]moment{{1, secretVolume}}, true, "mounts Secret default/key, which does not exist", 20},
		"a Secret that a Job makes":  {[]moment{{1, secretVolume}, {1, podOf("x", "job", "", creating)}, recovers}, true, "", 400},
		"no node fits":               {[]moment{{1, web(`conditions: [{type: PodScheduled, status: "False", message: 1 Insufficient cpu}]`)}}, true, "Insufficient cpu", 20},
		"a node that is down":        {[]moment{{1, strings.Replace(web("phase: Pending"), "n1", "n2", 1)}}, false, "Pod default/web is on node n2, which is down", 1},
		"an outdated pod": {[]moment{
			{1, `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: default, annotations: {deployment.kubernetes.io/revision: old}}}`},
			{1, web(waiting("InvalidImageName"))}, recovers,
		}, false, "", 400},
	} {
		t.Run(name, func(t *testing.T) {
			withFake(t, func(t *testing.T, f *fakeAPI) {
				f.down = []string{"n2"}
				s := f.settledDeployment()
				s.Starting = c.starting
				for _, m := range c.story {
					o := object(t, m.manifest)
					if o.GetName() == "web" && kindOf(o) == kindPod {
						o.SetUID("web")
					}
					defer time.AfterFunc(time.Duration(m.second)*time.Second+time.Millisecond, func() { f.put(o) }).Stop()
				}
				began := time.Now()
				err := s.Wait(f.context(), noContainers)
				if took := int(time.Since(began).Seconds()); took < c.at || took > c.at+4 {
					t.Errorf("it ended after %d s with %v, want %d s", took, err, c.at)
				}
				if c.want != "" {
					wantError(t, err, c.want)
				} else if err != nil {
					t.Error(err)
				}
			})
		})
	}
}

// settledDeployment applies a Deployment that has its ReplicaSet, and is ready as soon as a pod of its own is.
func (f *fakeAPI) settledDeployment() *Set {
	s, _ := f.apply("x", true, settledDeployment)
	f.put(object(f.t, `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: default}}`))
	if len(f.down) > 0 {
		// A pod on a node that is down counts as there, so only the status can say that it is missed.
		f.followPodInStatus()
	}
	return s
}

// followPodInStatus is as much of the Deployment controller as the tests need.
func (f *fakeAPI) followPodInStatus() {
	settled := f.find("Deployment", "default", "web")
	unready := settled.DeepCopy()
	child(unready.Object, "status")["availableReplicas"] = int64(0)
	f.put(unready)
	timer := time.AfterFunc(400*time.Second, func() { f.put(settled) })
	f.t.Cleanup(func() { timer.Stop() })
}

func TestAPodThatWasFailingAlreadyGetsANewTry(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		s := f.settledDeployment()
		f.put(object(t, web(waiting("ImagePullBackOff"))))
		time.AfterFunc(time.Minute, func() { f.put(object(t, web(`conditions: [{type: Ready, status: "True"}]`))) })
		if err := s.Wait(f.context(), noContainers); err != nil {
			t.Error(err)
		}
		wantWrites(t, f.takeWrites(), "DELETE Pod web")
	})
}

func TestNothingWaitsForAPodToLeaveANodeThatIsDown(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.down = []string{"n1"}
		const pod = `{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: default}, spec: {nodeName: n1}}`
		f.put(f.stamped("x", strings.Replace(pod, "name: bare", "name: bare, deletionTimestamp: '2000-01-01T00:00:00Z'", 1))[0])
		began := time.Now()
		wantError(t, f.set("x").Apply(f.context(), f.stamped("x", pod), true), "Pod default/bare is on node n1, which is down", "dozekube start")
		if f.disable("x"); time.Since(began) > time.Second {
			t.Errorf("it took %s", time.Since(began))
		}
	})
}
