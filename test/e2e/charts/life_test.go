package charts

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// webValues make the chart of `helm create` run an image that the cache has, and report ready at once.
const webValues = `image: {repository: registry, tag: 2.8.2}
service: {port: 5000}
readinessProbe: {periodSeconds: 1, timeoutSeconds: 30}
livenessProbe: null
`

func TestLifeOfAChart(t *testing.T) {
	t.Parallel()
	h := newUser(t)
	helm(h, "create", "web")
	write(h, "values.yaml", webValues)
	h.Start()
	deployment := func(h *harness.H, path string) string {
		return h.Kubectl("get", "deployment/web", "-n", "apps", "-o", "jsonpath="+path)
	}

	h.Step("added and enabled, it is a release", func(_ *testing.T, h *harness.H) {
		h.Must("addons", "add", "web", "--namespace", "apps")
		h.Must("addons", "enable", "web", "--values", "values.yaml")
		want(h, helm(h, "list", "-A", "-q"), "web")
		want(h, history(h, "apps", "web"), "1 deployed web-0.1.0")
		has(h, helm(h, "get", "values", "web", "-n", "apps"), "repository: registry")
		want(h, deployment(h, `{.status.readyReplicas} {.spec.template.metadata.labels.dozekube\.io/auto-pause}`), "1")
		has(h, h.Must("addons", "images", "web"), "registry:2.8.2", "!busybox")
		has(h, h.Must("addons", "configure", "web", "--set", "image.tag=20240101", "--dry-run"), "image: registry:20240101")
	})

	h.Step("a start repairs it and makes no revision", func(_ *testing.T, h *harness.H) {
		h.Kubectl("delete", "service/web", "-n", "apps")
		h.Must("start")
		want(h, h.Kubectl("get", "service/web", "-n", "apps", "-o", "name"), "service/web")
		want(h, history(h, "apps", "web"), "1 deployed web-0.1.0")
	})

	h.Step("reconfigured", func(_ *testing.T, h *harness.H) {
		change := []string{"addons", "configure", "web", "--set", `replicaCount=2,serviceAccount.annotations.example\.test/token=hunter222`}
		has(h, succeeds(h, append(change, "--dry-run")...), "+  replicas: 2", "!hunter222")
		has(h, succeeds(h, append(change, "--verbose")...), "replicaCount=2", "helm upgrade", "!hunter222")
		want(h, history(h, "apps", "web"), "1 superseded web-0.1.0, 2 deployed web-0.1.0")
		has(h, helm(h, "get", "values", "web", "-n", "apps"), "replicaCount: 2", "example.test/token: hunter222", "repository: registry")
		want(h, deployment(h, "{.status.readyReplicas}"), "2")
	})

	h.Step("a change that the cluster refuses is rolled back", func(_ *testing.T, h *harness.H) {
		h.Fails(10, []string{"addons", "configure", "web", "--set", "service.type=Wrong"}, "was undone", "Service", `Unsupported value: "Wrong"`)
		has(h, history(h, "apps", "web"), "3 failed web-0.1.0, 4 deployed web-0.1.0", "!5 ")
		has(h, helm(h, "get", "values", "web", "-n", "apps")+h.Must("addons", "show", "web"), "enabled", "!Wrong")
	})

	h.Step("with no schema, the user searches its values and edits one", func(_ *testing.T, h *harness.H) {
		has(h, strings.Join(strings.Fields(h.Must("addons", "configure", "web", "--search", "ACCOUNT")), " "),
			"serviceAccount.create true Specifies whether a service account should be created", "token ********", "!hunter222", "!replicaCount")
		h.Fails(14, []string{"addons", "configure", "web", "--search", "nothing"}, `"nothing"`)
		h.Fails(14, []string{"addons", "configure", "web"}, "--search", "--set")
		term := h.Terminal("addons", "configure", "web", "--dry-run")
		for _, turn := range [][2]string{
			{"Which value?", "replicaC\r"}, {"replicaset count", ""}, {"(2)", "3\r"},
			{"Which value?", "podLabels\r"}, {"podLabels:", "{tier: front\r"}, {"expected YAML", "{tier: front}\r"}, {"Which value?", "\r"},
		} {
			term.Expect(turn[0])
			term.Send(turn[1])
		}
		result := term.Wait()
		must(h, result.Err())
		has(h, term.Text()+result.Stdout, "+  replicas: 3", "+        tier: front")
	})

	h.Step("open finds its Service", func(t *testing.T, h *harness.H) {
		term := h.Terminal("addons", "open", "web", "--url")
		term.Expect("Ctrl-C")
		response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(term.Text()) + "/v2/")
		must(h, err)
		_ = response.Body.Close()
		want(h, response.Header.Get("Docker-Distribution-Api-Version"), "registry/2.0")
		term.Send("\x03")
		must(h, term.Wait().Err())
	})

	h.Step("updated", func(_ *testing.T, h *harness.H) {
		has(h, succeeds(h, "addons", "update", "web"), "up to date")
		replace(h, "web/Chart.yaml", "version: 0.1.0", "version: 0.2.0")
		has(h, succeeds(h, "addons", "update", "web"), "from 0.1.0", "+    helm.sh/chart: web-0.2.0", "Updated web.", "!hunter222")
		has(h, history(h, "apps", "web"), "5 deployed web-0.2.0")
		want(h, deployment(h, `{.status.updatedReplicas} {.metadata.labels.helm\.sh/chart}`), "2 web-0.2.0")
	})

	h.Step("a chart's schema is asked from, and checked", func(_ *testing.T, h *harness.H) {
		copyStore(h, "store")
		h.Must("addons", "add", "store")
		h.Fails(14, []string{"addons", "configure", "store", "--set", "replicas=many"}, "replicas", "want integer")
		term := h.Terminal("addons", "configure", "store")
		for _, turn := range [][2]string{{"claim", "n\r"}, {"login", "open-sesame\r"}, {"mode", "safe\r"}, {"replicas", "9\r"}, {"more than the maximum", "2\r"}} {
			term.Expect(turn[0])
			term.Send(turn[1])
		}
		must(h, term.Wait().Err())
		has(h, strings.Join(strings.Fields(term.Text()+h.Must("addons", "show", "store")), " "), "claim false login ******** mode safe replicas 2", "!open-sesame")
	})

	h.Step("of a large schema, the user picks", func(_ *testing.T, h *harness.H) {
		many := `"properties": {`
		for _, letter := range "abcdefghij" {
			many += `"extra-` + string(letter) + `": {"type": "string"},`
		}
		replace(h, "store/values.schema.json", `"properties": {`, many)
		h.Must("addons", "update", "store")
		term := h.Terminal("addons", "configure", "store")
		for _, turn := range [][2]string{{"Which value?", "extra-j\r"}, {"extra-j:", "007\r"}, {"Which value?", "\r"}} {
			term.Expect(turn[0])
			term.Send(turn[1])
		}
		must(h, term.Wait().Err())
		has(h, strings.Join(strings.Fields(h.Must("addons", "show", "store")), " "), "extra-j 007 login")
	})

	h.Step("disabled", func(_ *testing.T, h *harness.H) {
		h.Must("addons", "disable", "web")
		want(h, helm(h, "list", "-A", "-q"), "")
		want(h, h.Kubectl("get", "namespace/apps", "--ignore-not-found", "-o", "name"), "")
	})

	h.Step("claims outlive their release", claimsOutliveTheirRelease)
	h.Step("edits stay", editsStay)
}
