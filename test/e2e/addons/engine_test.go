//go:build unix

package addons

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const awkward = "  \"double\" 'single' $HOME $$ $(id) `id` %n %% #hash a: b, {{ .Node }} \\n\n\t日本語 🙂 é\r\n\n"

func TestEngine(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.step("start refuses a misspelt addon before it creates anything", func(r rig) {
		r.Fails(14, words("start --isolated --addons shpo"), "shop")
		if _, err := os.Stat(filepath.Join(r.Home, "profiles", r.Profile, "config.json")); err == nil {
			r.T.Error("it made a profile")
		}
	})
	r.Start()
	// With the reaper off, emptying the runtime is the engine's own work.
	r.addons("disable pod-reaper")
	before := r.everything()

	r.step("enable returns when the addon works", enables)
	r.step("bad input changes nothing", refusesBadInput)
	r.step("a dry run shows the diff and no secret", dryRuns)
	r.step("text arrives byte for byte and only what is affected restarts", configures)
	r.step("what a rendering drops is pruned", prunes)
	r.step("a failed change goes back", rollsBack)
	r.step("the host reaches a Service through a tunnel", tunnels)
	r.step("disable names a finalizer, and then leaves nothing", func(r rig) {
		r.kubectl(`-n shop patch configmap page -p {"metadata":{"finalizers":["example.test/hold"]}}`)
		// On a busy machine the time may run out before the finalizer is reached.
		harness.Eventually(r.T, "disable to name the finalizer", func() error {
			result := r.Fails(10, words("addons disable shop --timeout 5s"))
			if !strings.Contains(result.Stderr, "ConfigMap shop/page is held by finalizer example.test/hold\n") || !strings.Contains(result.Stderr, "5s: ConfigMap") {
				return result.Err()
			}
			return nil
		})
		r.is("shop", "failed")
		r.kubectl(`-n shop patch configmap page -p {"metadata":{"finalizers":null}}`)
		r.addons("disable shop")
		r.equal("what is in the runtime", r.SSH("crictl pods -q --namespace shop; crictl ps -aq --label io.kubernetes.pod.namespace=shop"), "")
		r.equal("everything", r.everything(), before)
		r.is("shop", "disabled")
		r.addons("disable shop")
	})
	r.step("an addon that does not come up is named with its reason", failsToEnable)
	r.step("the user's objects and data are kept", keepsData)
	r.step("objects of others are never taken", respectsOwners)
	r.step("an enable that is killed does not show as enabled", killedEnable)
	r.step("requirements, conflicts and cycles", relations)
	r.step("a manifest written for kubectl is an addon", plainManifest)
	r.step("a kustomization is an addon", kustomization)
	r.step("claims outlive their owners", claimsOutliveOwners)
}

func enables(r rig) {
	r.contains(r.addons("enable shop"), "Enabled shop.")
	r.equal("the page", r.served("message"), "hello")
	r.equal("the unit's argument", r.SSH("cat /run/shop/argument"), "hello")
	r.equal("the custom object", r.kubectl("-n shop get widgets -o name"), "widget.example.test/own\n")
	r.is("shop", "enabled")

	// Again, it repairs what is missing and leaves the rest.
	pod, run := r.podOf("web"), r.runOf("shop-note")
	r.kubectl("delete storageclass shop")
	r.addons("enable shop")
	r.kubectl("get storageclass shop")
	r.equal("the pod", r.podOf("web"), pod)
	r.equal("the unit's run", r.runOf("shop-note"), run)
}

func refusesBadInput(r rig) {
	config := r.config()
	for line, hint := range map[string]string{
		"enable shpo":                       "Did you mean shop?",
		"disable shpo":                      "Did you mean shop?",
		"configure shop --set mesage=x":     "Did you mean message?",
		"enable shop --images Sever=a":      "Did you mean Server?",
		"enable shop --images Server=A:B:C": "not an image reference",
		"configure shop --set delay=-1":     "minimum",
		"configure shop --set hunter2":      "KEY=VALUE",
		"configure shop -f missing.yaml":    "missing.yaml",
		"configure shop":                    "--set",
		"enable shop --timeout 5":           "5s",
		"enable hand":                       "--set text=VALUE",
		"enable wreck":                      "addon.yaml",
	} {
		r.lacks(r.Fails(14, words("addons "+line), hint).Stderr, "hunter2")
	}
	r.equal("the profile", r.config(), config)
}

func dryRuns(r rig) {
	config := r.config()
	diff := r.Must(words("addons configure shop --dry-run --set message=bye --set token=hunter2")...)
	r.contains(diff, "-  message: hello\n", "+  message: bye\n", "ConfigMap/shop/page", "Secret/shop/token", "(changed)", "/etc/systemd/system/shop-note.service")
	r.lacks(diff, "bystander", "shop-reader")
	for _, secret := range []string{"hunter2", "first-token"} {
		r.lacks(diff, secret, base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	r.equal("the profile", r.config(), config)
	r.equal("the page", r.served("message"), "hello")
}

func configures(r rig) {
	bystander, reader := r.podOf("bystander"), r.runOf("shop-reader")
	r.addons("configure shop", "--set", "message="+awkward)
	r.equal("the page", r.served("message"), awkward)
	r.equal("the unit's argument", r.SSH("cat /run/shop/argument"), awkward)
	r.equal("the node's file", r.SSH("cat /run/shop/file"), awkward)
	r.equal("the unrelated unit's run", r.runOf("shop-reader"), reader)

	note := r.runOf("shop-note")
	settings, _ := json.Marshal(map[string]string{"token": awkward + "hunter2"})
	result := r.RunInput(string(settings), words("addons configure shop -f - --timeout 5m")...)
	if result.Code != 0 {
		r.T.Fatal(result)
	}
	r.equal("the secret", r.served("token"), awkward+"hunter2")
	r.equal("the unit's copy of the secret", r.SSH("cat /run/shop-reader/token"), awkward+"hunter2")
	r.equal("the unrelated unit's run", r.runOf("shop-note"), note)
	r.lacks(result.Stderr+result.Stdout+r.Must("addons", "show", "shop"), "hunter2")

	file := filepath.Join(r.Dir, "settings.yaml")
	if err := os.WriteFile(file, []byte("message: 007\r\npolicy: retain"), 0o600); err != nil {
		r.T.Fatal(err)
	}
	r.addons("configure shop -f", file)
	r.equal("the page", r.served("message"), "007")
	r.equal("the immutable field", r.kubectl("get storageclass shop -o jsonpath={.reclaimPolicy}"), "Retain")
	r.equal("the unrelated pod", r.podOf("bystander"), bystander)
}

func prunes(r rig) {
	bystander := r.podOf("bystander")
	r.addons("configure shop --set extra=yes")
	r.kubectl("-n shop get deployment/extra clusterrole/shop-extra")
	r.SSH("systemctl is-active shop-extra && test -f /etc/shop/extra/file")
	r.addons("configure shop --set extra=no")
	r.absent("-n shop deployment/extra clusterrole/shop-extra")
	r.equal("the dropped pod", r.podOf("extra"), "")
	r.SSH("! systemctl is-active shop-extra && ! test -e /etc/shop/extra && ! test -e /etc/systemd/system/shop-extra.service")
	r.equal("the dropped key", r.kubectl("-n shop get secret token -o jsonpath={.data.extra}"), "")
	r.equal("the unrelated pod", r.podOf("bystander"), bystander)
}

// failsWith repeats a command that must exit 10, with more time each round, until it gets far enough to name the cause.
func (r rig) failsWith(line string, cause ...string) harness.Result {
	r.T.Helper()
	var result harness.Result
	for _, timeout := range words("6s 20s 1m 3m") {
		result = r.Fails(10, words("addons "+line+" --timeout "+timeout))
		_, message, _ := strings.Cut(result.Stderr, "Error [ADDON_FAILED]")
		if strings.Contains(message, cause[0]) {
			r.contains(message, cause...)
			return result
		}
	}
	r.T.Fatalf("want %q from %s", cause[0], result)
	return result
}

func rollsBack(r rig) {
	config := r.config()
	result := r.failsWith("configure shop --set message=crash --set extra=true", "exited with code 3", "Pod shop/web-", "was undone")
	r.lacks(result.Stderr, "now runs")
	r.equal("the profile", r.config(), config)
	r.equal("the page", r.served("message"), "007")
	r.equal("the unit's argument", r.SSH("cat /run/shop/argument"), "007")
	r.absent("-n shop deployment/extra clusterrole/shop-extra")
	r.is("shop", "enabled")
}

func tunnels(r rig) {
	r.Fails(14, words("service web --url"), "web -n shop")
	for _, line := range []string{"service web -n shop --url", "addons open shop --url"} {
		cmd := r.Command(words(line)...)
		out, err := cmd.StdoutPipe()
		if err = errors.Join(err, cmd.Start()); err != nil {
			r.T.Fatal(err)
		}
		r.T.Cleanup(func() { _ = cmd.Process.Kill() })
		url, _ := bufio.NewReader(out).ReadString('\n')
		r.contains(url, "http://127.0.0.1:")
		response, err := http.Get(strings.TrimSpace(url) + "/message")
		if err != nil {
			r.T.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		r.equal("the page", string(body), "007")
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			r.T.Errorf("after Ctrl-C: %v", err)
		}
	}
}

func failsToEnable(r rig) {
	const image = "127.0.0.1:1/missing:v1"
	result := r.Fails(10, words("addons enable keeper --timeout 1h --images Writer="+image), "cannot pull "+image, "Pod keeper/keeper-0", "dozekube image load")
	r.lacks(result.Stderr, "Enabled", "not ready after")
	r.is("keeper", "failed")
	r.contains(r.Must("addons", "images", "keeper"), image)
	// A StatefulSet does not by itself replace a pod that never was ready.
	r.addons("enable keeper --images Writer=")
	r.is("keeper", "enabled")

	// This can never work, so it is reported long before the timeout.
	r.lacks(r.Fails(10, words("addons enable typo --timeout 1h"), "ConfigMap default/typo", "dta").Stderr, "not ready after")
	r.addons("disable typo")
}

func killedEnable(r rig) {
	// left cannot come up without right, so the command is still waiting when it is killed.
	cmd := r.Command(words("addons enable left --timeout 1h")...)
	if err := cmd.Start(); err != nil {
		r.T.Fatal(err)
	}
	r.T.Cleanup(func() { _ = cmd.Process.Kill() })
	harness.Eventually(r.T, "the unit to start", func() error { return r.TrySSH(r.Profile, "test -d /run/left").Err() })
	if err := cmd.Process.Kill(); err != nil || cmd.Wait() == nil {
		r.T.Fatalf("the command was not killed: %v", err)
	}
	r.is("left", "failed")
	r.Fails(0, words("addons list"), "cut short")
}

func keepsData(r rig) {
	r.Kubectl("-n", "keeper", "exec", "keeper-0", "--", "sh", "-c", "echo precious >/data/file")
	r.contains(r.addons("disable keeper"), "Keeping PersistentVolumeClaim keeper/data")
	r.absent("-n keeper pods,statefulsets")
	r.addons("enable keeper")
	r.equal("the data", r.kubectl("-n keeper exec keeper-0 -- cat /data/file"), "precious\n")

	r.addons("enable shop")
	r.kubectl("-n shop create configmap mine")
	r.Apply("{apiVersion: example.test/v1, kind: Widget, metadata: {name: mine, namespace: default}}")
	r.contains(r.addons("disable shop keeper"), "Keeping Namespace shop", "ConfigMap shop/mine", "Widget default/mine")
	r.equal("what is left", r.kubectl("get widgets -A -o name"), "widget.example.test/mine\n")
	r.kubectl("-n shop get configmap mine")
	r.absent("-n shop configmap/page deployment/web")
}

func respectsOwners(r rig) {
	r.kubectl("create configmap top --from-literal owner=me")
	r.Fails(10, words("addons enable top"), "ConfigMap default/top", "does not belong")
	r.absent("configmap/top-first")
	r.addons("disable top")
	r.equal("the user's object", r.kubectl("get configmap top -o jsonpath={.data.owner}{.metadata.labels}"), "me")
	r.kubectl("delete configmap top")

	r.Fails(11, words("addons enable copycat"), "belongs to addon base")
	r.addons("disable copycat")
	r.kubectl("get configmap base")

	// Taking the label off makes an object the user's.
	r.kubectl("label configmap base dozekube.io/addon-")
	r.addons("disable base")
	r.kubectl("delete configmap base")
}

func relations(r rig) {
	r.contains(r.addons("enable top"), "Enabling base first, because top requires it")
	r.kubectl("get configmap base top")
	r.Fails(11, words("addons disable base"), "top requires base")
	r.Fails(11, words("addons enable rival"), "rival conflicts with base")
	r.Fails(11, words("addons enable hen"), "hen -> egg -> hen")
	r.addons("disable base top")
	r.absent("configmap/base configmap/top")
	// Neither of these can start unless the other is being started.
	r.addons("enable left right")
	r.is("left", "enabled")
}
