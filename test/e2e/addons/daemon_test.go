//go:build unix

package addons

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestDaemons follows addons through prompts, sleep, a restart and a node that is down.
func TestDaemons(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Start("--nodes", "2", "--addons", "ticker,everywhere")
	worker := r.Profile + "-m02"

	r.step("start brings up units, files and pods on every node of their role", func(r rig) {
		r.equal("the pods", r.kubectl("get pods -l app=everywhere -o jsonpath={.items[*].status.containerStatuses[0].ready}"), "true true")
		r.equal("the job", r.kubectl("get job everywhere -o jsonpath={.status.succeeded}"), "1")
		r.addons("enable hand --set text=one")
		r.equal("the worker's file", r.SSHOn(worker, "cat /etc/hand"), worker+" one")
		r.SSH("! test -e /etc/hand")
		r.contains(r.SSHOn(worker, "kubectl --kubeconfig /etc/dozekube/addons/ticker/kubeconfig get namespaces"), "kube-system")
		r.contains(string(r.Status().Addons["ticker"]), "1m0s", worker)
	})
	r.step("disable empties the runtime of every node", func(r rig) {
		r.addons("disable everywhere")
		for _, node := range []string{r.Profile, worker} {
			r.equal("the runtime of "+node, r.SSHOn(node, "crictl pods -q --namespace default; crictl ps -aq --label io.kubernetes.pod.namespace=default"), "")
		}
	})
	r.step("prompts", prompts)
	r.step("a daemon that fails gets its old values back", func(r rig) {
		config := r.config()
		crash := r.failsWith("configure ticker --set mode=crash --set pace=9s", "cannot log in with ********", "ticker.service failed", "was undone")
		r.lacks(crash.Stderr, "hunter2")
		r.failsWith("configure ticker --set mode=lie", `reports pace as "7h0m0s", not "2m0s"`, "was undone")
		r.equal("the profile", r.config(), config)
		r.ticks("2m0s", r.Profile, worker)
	})
	r.step("a change to a unit alone needs no API", func(r rig) {
		// A stopped process takes connections and answers none.
		r.SSH("systemctl kill -s STOP kube-apiserver")
		result := r.Run(words("addons configure ticker --set pace=3m")...)
		r.SSH("systemctl kill -s CONT kube-apiserver")
		if result.Code != 0 {
			r.T.Fatal(result)
		}
		r.ticks("3m0s", r.Profile, worker)
	})
	r.step("a cluster paused by hand refuses", func(r rig) {
		r.Must("pause")
		config := r.config()
		for _, line := range []string{"addons enable base", "addons disable ticker", "addons configure ticker --set pace=9s", "service kubernetes --url"} {
			r.Fails(11, words(line), "dozekube unpause")
		}
		r.is("ticker", "enabled")
		r.equal("the profile", r.config(), config)
		r.Must("unpause")
	})
	r.step("a sleeping cluster is woken", func(r rig) {
		r.addons("enable auto-pause --set interval=2s")
		r.WaitFrozen()
		r.addons("enable shop --set delay=3")
		r.equal("the page", r.served("message"), "hello")
		r.WaitFrozen()
		r.addons("configure auto-pause --set interval=1h")
		r.equal("the interval", r.Status().AutoPause.Interval, "1h0m0s")
		r.addons("disable auto-pause")
	})
	r.step("a node that is down is named, and misses nothing for good", func(r rig) {
		harness.Engine(r.T, "stop", worker)
		r.Fails(80, words("addons configure ticker --set pace=4m"), worker, "dozekube start")
		r.ticks("4m0s", r.Profile)
		r.Fails(80, words("addons disable hand"), worker)
		stranded := r.Run(words("addons enable settler --timeout 1h")...)
		r.contains(stranded.Stderr, "Pod default/settler-", "is on node "+worker+", which is down")
		r.lacks(stranded.Stderr, "not ready after", "Enabled")
		r.is("settler", "failed")
	})
	r.step("changes made while stopped apply at the next start", func(r rig) {
		r.Must("stop")
		r.contains(r.addons("configure ticker --set loud=no"), "next start")
		r.contains(r.addons("enable top"), "next start")
		r.contains(r.addons("configure hand --set text=two"), "dozekube addons enable hand")
		r.Start()
		// The API still calls the old pod Ready, and the new one takes three seconds.
		r.equal("the page", r.served("message"), "hello")
		r.ticks("4m0s", r.Profile, worker)
		r.contains(r.SSHOn(worker, "cat /run/ticker/status"), `"Loud": false`)
		r.SSHOn(worker, "! test -e /etc/hand")
		r.kubectl("get configmap base top")
		r.is("settler", "enabled")
	})
	r.step("start reports an addon that fails, and still brings up the others", func(r rig) {
		r.Fails(10, words("start --addons typo,left,right"), "addon typo failed")
		r.is("typo", "failed")
		r.is("left", "enabled")
		r.is("wreck", "disabled")
	})
}

func (r rig) ticks(pace string, nodes ...string) {
	r.T.Helper()
	for _, node := range nodes {
		r.contains(r.SSHOn(node, "cat /run/ticker/status"), `"Pace": "`+pace+`"`)
	}
}

func prompts(r rig) {
	config := r.config()
	term := r.Terminal("addons", "configure", "ticker")
	term.Expect("pace: (1m0s)")
	term.Send("9s\r")
	term.Expect("mode:")
	term.Send("\x03")
	if result := term.Wait(); result.Code == 0 || !strings.Contains(result.Stdout, "Nothing was changed") {
		r.T.Errorf("after Ctrl-C: %s", result)
	}
	r.equal("the profile", r.config(), config)

	term = r.Terminal("addons", "configure")
	term.Expect("Which addon?")
	term.Send("ticker\r")
	term.Expect("How often to tick.")
	for answer, reason := range map[string]string{"5": "5s", "0s": "minimum", "abc": "abc"} {
		term.Send(answer + "\r")
		term.Expect("Not accepted")
		term.Expect(reason)
	}
	term.Send("2 min\r")
	term.Expect("mode:")
	term.Send("\r")
	term.Expect("loud")
	term.Send("y\r")
	term.Expect("password:")
	term.Send("hunter2\r")
	result := term.Wait()
	if result.Code != 0 {
		r.T.Fatal(result)
	}
	r.lacks(term.Raw(), "hunter2")
	r.equal("the daemon", strings.TrimSpace(r.SSH("cat /run/ticker/status")), `{"Pace": "2m0s", "Loud": true}`)

	// Enter keeps every value, and so restarts nothing.
	config, run := r.config(), r.runOf("ticker")
	term = r.Terminal("addons", "configure", "ticker")
	for _, prompt := range []string{"pace: (2m0s)", "mode:", "loud", "Enter keeps the current one"} {
		term.Expect(prompt)
		term.Send("\r")
	}
	r.contains(term.Wait().Stdout, "unchanged")
	r.lacks(term.Raw(), "hunter2")
	r.equal("the profile", r.config(), config)
	r.equal("the unit's run", r.runOf("ticker"), run)
}
