package harness

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
)

func standIn(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(Cache(), "stand-in", "linux-"+runtime.GOARCH, pattern)) // The patterns are valid.
	return paths
}

// LoadStandIns loads the images whose files in the cache match a pattern.
func (h *H) LoadStandIns(pattern string) {
	h.T.Helper()
	h.Must(append([]string{"image", "load"}, standIn("images/"+pattern)...)...)
}

// InstallOperator applies test/testdata/operator, with no label, and waits until it has reconciled a Widget.
func (h *H) InstallOperator() {
	h.T.Helper()
	StandIns(h.T, "operator")
	h.LoadStandIns("example.test+operator=*.tar")
	h.Kubectl("apply", "-f", filepath.Join(Root(), "test", "testdata", "operator", "operator.yaml"))
	h.AwaitOperator()
}

// AwaitOperator waits until the operator has reconciled a Widget.
func (h *H) AwaitOperator() {
	h.T.Helper()
	h.Kubectl("rollout", "status", "-n", "widgets", "deployment/operator", "--timeout", Patience.String())
	Eventually(h.T, "the operator's webhook", func() error {
		cmd := h.KubectlCommand("apply", "-f", filepath.Join(Root(), "test", "testdata", "operator", "widget.yaml"))
		return Finish(cmd).Err()
	})
	h.Reconcile("first", "reconciled", "")
}

// Reconcile gives a Widget a text and any further fields, and waits until the operator has acted on it.
func (h *H) Reconcile(name, text, fields string) {
	h.T.Helper()
	h.Apply(Widget(name, text, fields))
	h.Kubectl("wait", "--for=jsonpath={.status.text}="+text, "--timeout", Patience.String(), "widget/"+name)
}

// Widget is the manifest of an object for the operator.
func Widget(name, text, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: example.test/v1, kind: Widget, metadata: {name: %s}, spec: {text: %q, %s}}\n", name, text, fields)
}

// HelmInstallCertManager installs cert-manager as its own manual does, with no label, and waits for its webhook.
func (h *H) HelmInstallCertManager() {
	h.T.Helper()
	StandIns(h.T, "cert_manager")
	h.LoadStandIns("quay.io+jetstack+cert-manager-*.tar")
	h.Helm("install", "cert-manager", CertManagerChart(), "--namespace=cert-manager", "--create-namespace", "--set=crds.enabled=true", "--wait", "--timeout", Patience.String())
}

// CertManagerChart is the path of the chart that the stand-in step cert_manager makes.
func CertManagerChart() string { return standIn("charts/cert-manager-*.tgz")[0] }

// Certificate is the manifest of a self-signed certificate.
func Certificate(name string) string {
	return fmt.Sprintf(`---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: own}, spec: {selfSigned: {}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %[1]s}, spec: {secretName: %[1]s, dnsNames: [example.test], issuerRef: {name: own}}}
`, name)
}

// Helm runs the real client, which must succeed, and returns its standard output.
func (h *H) Helm(args ...string) string {
	h.T.Helper()
	helm := exec.Command(Client(h.T, "helm"), args...)
	helm.Env = append(h.Environ(), "XDG_CACHE_HOME="+h.Dir, "XDG_CONFIG_HOME="+h.Dir)
	return h.must(Finish(helm))
}
