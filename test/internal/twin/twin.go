// Package twin runs one set of workloads on a cluster that sleeps and on one that does not, and compares what their users see.
package twin

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const gatewayPort = 30088

// Options say what runs on both clusters.
type Options struct {
	// Ways has each way in which the applications are installed. What a cluster has only once is installed in the first.
	Ways []Way
	// Whole adds a database, an autoscaler, cert-manager and Prometheus.
	Whole bool
	// Leader adds a worker that holds a lease.
	Leader bool
	// Schedule is the CronJob's until Watch. With none it does not run.
	Schedule string
}

// Cluster is one of the two.
type Cluster struct {
	*harness.H
	Options
	gateway string
}

// Start starts a cluster with these flags, and installs the workloads.
func Start(t testing.TB, o Options, flags ...string) *Cluster {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err, listener.Close()); err != nil {
		t.Fatal(err)
	}
	c := &Cluster{H: harness.New(t), Options: o, gateway: listener.Addr().String()}
	harness.StandIns(t, "operator", "shop")
	images := []string{"shop", "redis", "operator"}
	if o.Whole {
		harness.StandIns(t, "shop_servers", "cert_manager", "metrics_server")
		images, flags = append(images, "postgresql", "prometheus"), append(flags, "--addons=metrics-server")
	}
	c.Start(append(flags, fmt.Sprintf("--ports=%s:%d", c.gateway, gatewayPort))...)
	for _, name := range images {
		c.LoadStandIns("example.test+" + name + "=*.tar")
	}
	c.Apply(surroundings())
	operator, err := os.ReadFile(filepath.Join(harness.Root(), "test", "testdata", "operator", "operator.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	c.install(o.Ways[0], "widgets", string(operator))
	for _, way := range o.Ways {
		c.Kubectl("create", "namespace", string(way))
		c.install(way, string(way), applications(way, o))
	}
	if o.Whole {
		c.Kubectl("create", "namespace", "monitoring")
		c.install(o.Ways[0], "prometheus", prometheus())
		c.installCertManager(o.Ways[0])
	}
	c.Kubectl("wait", "--for=condition=Available", "deployments", "--all", "-A", "--timeout", harness.Patience.String())
	c.AwaitOperator()
	for _, way := range o.Ways {
		// Every worker has begun its work.
		c.queueJobs(way)
		for _, worker := range c.workers() {
			c.await(fmt.Sprintf("/redis/%s/LPOP/done:%s", way, worker), func(answer string) bool { return answer != "" })
		}
		c.await(service("web", way, "pods?app=web"), func(answer string) bool { return answer == "1" })
	}
	return c
}

func (c *Cluster) install(way Way, name, manifests string) {
	c.T.Helper()
	files := map[string]string{name + "/manifests/all.yaml": manifests, name + "/addon.yaml": "name: " + name + "\ndescription: A workload.\n"}
	switch way {
	case Kubectl:
		c.Apply(manifests)
		return
	case Chart:
		files = map[string]string{name + "/templates/all.yaml": manifests, name + "/Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n"}
	case Manifest:
	}
	for path, text := range files {
		path = filepath.Join(c.Dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			c.T.Fatal(err)
		}
	}
	c.Must("addons", "add", "./"+name)
	c.Must("addons", "enable", name, "--timeout", harness.Patience.String())
}

func (c *Cluster) installCertManager(way Way) {
	c.T.Helper()
	c.LoadStandIns("quay.io+jetstack+cert-manager-*.tar")
	c.Kubectl("create", "namespace", "cert-manager")
	values := []string{"--set=crds.enabled=true", "--set=startupapicheck.enabled=false"}
	if way == Chart {
		c.Must("addons", "add", harness.CertManagerChart(), "--name=certificates", "--namespace=cert-manager")
		c.Must(append([]string{"addons", "enable", "certificates", "--timeout", harness.Patience.String()}, values...)...)
	} else {
		c.install(way, "certificates", c.Helm(append([]string{"template", "cert-manager", harness.CertManagerChart(), "--namespace=cert-manager"}, values...)...))
	}
	c.issueCertificate("first")
}

// issueCertificate returns when cert-manager has done so.
func (c *Cluster) issueCertificate(name string) {
	c.T.Helper()
	harness.Eventually(c.T, "cert-manager's webhook", func() error {
		cmd := c.KubectlCommand("apply", "--validate=false", "-f", "-")
		cmd.Stdin = strings.NewReader(harness.Certificate(name))
		return harness.Finish(cmd).Err()
	})
	c.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "certificate/"+name)
}

func service(name string, way Way, path string) string {
	return fmt.Sprintf("/service/%s.%s/%s", name, way, path)
}

// ask makes one request through the gateway. Its answer is the body, or what went wrong.
func (c *Cluster) ask(path string) (answer string, ok bool) { return c.askWithin(2*noise, path) }

func (c *Cluster) askWithin(limit time.Duration, path string) (answer string, ok bool) {
	client := http.Client{Timeout: limit, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + c.gateway + path)
	if err != nil {
		return "no answer", false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return response.Status, false
	}
	return string(body), true
}

func (c *Cluster) await(path string, good func(answer string) bool) (answer string) {
	c.T.Helper()
	harness.Eventually(c.T, path, func() error {
		var ok bool
		if answer, ok = c.ask(path); !ok || !good(answer) {
			return fmt.Errorf("the answer is %q", answer)
		}
		return nil
	})
	return answer
}

func (c *Cluster) queueJobs(way Way) {
	for _, worker := range c.workers() {
		c.ask(fmt.Sprintf("/redis/%s/RPUSH/jobs:%s/%d", way, worker, time.Now().UnixMilli()))
	}
}

// ListPods has a web application call the API, and reports whether its page was right.
func (c *Cluster) ListPods(way Way) bool {
	answer, _ := c.ask(service("web", way, "pods?app=web"))
	return answer == "1"
}
