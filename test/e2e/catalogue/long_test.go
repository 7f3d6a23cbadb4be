//go:build long && unix

package catalogue

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestLongCatalogue takes the addons with large programs through their jobs, on one cluster.
func TestLongCatalogue(t *testing.T) {
	harness.StandIns(t, "manifests", "traefik_proxy", "cert_manager", "csi", "dashboard")
	h := harness.New(t)
	h.Start("--addons", "ingress")
	h.Apply(website)
	await(h, "condition=Ready", "pod/web")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *harness.H)
	}{
		{"cert-manager", testCertManager},
		{"gateway-api", testGateway},
		{"dashboard", testDashboard},
		{"snapshots", testVolumeSnapshots},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, h.With(t)) })
	}
}

func enable(h *harness.H, args ...string) {
	h.T.Helper()
	h.Must(append([]string{"addons", "enable", "--timeout", harness.Patience.String()}, args...)...)
}

func testCertManager(t *testing.T, h *harness.H) {
	enable(h, "cert-manager")
	h.Apply(`{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: signed},
  spec: {secretName: signed, dnsNames: [signed.test], issuerRef: {kind: ClusterIssuer, name: local-ca}}}
` + ingressTo("signed", "", "tls: [{hosts: [signed.test], secretName: signed}],", "/") +
		ingressTo("annotated", "cert-manager.io/cluster-issuer: local-ca", "tls: [{hosts: [annotated.test], secretName: annotated}],", "/"))

	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM([]byte(h.Kubectl("get", "secret", "-n", "cert-manager", "local-ca", "-o", `go-template={{index .data "ca.crt" | base64decode}}`))) {
		t.Fatal("the Secret local-ca holds no certificate")
	}
	for _, host := range []string{"signed.test", "annotated.test"} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority, ServerName: host}}}
		site := endpoint(h, "ingress", "https")
		harness.Eventually(t, "a certificate for "+host, func() error { return get(client, site, host, greeting) })
	}

	h.Must("addons", "disable", "cert-manager")
	wantText(t, h.Kubectl("get", "certificate/signed", "secret/signed", "-o", "name"), "certificate.cert-manager.io/signed", "secret/signed")
}

func testGateway(t *testing.T, h *harness.H) {
	leavesNoTrace(t, h, []string{"gateway-api"}, func() {
		h.Kubectl("get", "gatewayclasses,gateways,httproutes,grpcroutes,referencegrants")
		h.Apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: web},
  spec: {gatewayClassName: traefik, listeners: [{name: http, port: 80, protocol: HTTP}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web},
  spec: {parentRefs: [{name: web}], hostnames: [route.test], rules: [{backendRefs: [{name: web, port: 80}]}]}}`)
		const address = "jsonpath={.status.addresses[0].value}"
		await(h, address, "gateway/web")
		site := "http://" + h.Kubectl("get", "gateway/web", "-o", address)
		harness.Eventually(t, "the HTTPRoute", func() error { return get(direct, site, "route.test", greeting) })
		must(t, get(direct, site, "other.test", "404"))
		h.Kubectl("delete", "httproute/web", "gateway/web")
	})
}

// testDashboard has a substitute for Headlamp, which passes its caller's token on to the API as Headlamp does.
func testDashboard(t *testing.T, h *harness.H) {
	const secrets = "/clusters/main/api/v1/secrets"
	leavesNoTrace(t, h, []string{"dashboard", "--images", "Dashboard=localhost/substitute/dashboard:1.0"}, func() {
		term := h.Terminal("addons", "open", "dashboard", "--url")
		term.Expect("Ctrl-C")
		found := regexp.MustCompile(`http://127\.0\.0\.1:(\d+)/\w+\s`).FindStringSubmatch(term.Text())
		if found == nil {
			t.Fatalf("no loopback URL with a key in %q", term.Text())
		}
		site := strings.TrimSpace(found[0])
		must(t, get(direct, site+secrets, "", "SecretList"))
		must(t, get(direct, "http://127.0.0.1:"+found[1]+secrets, "", "Forbidden"))
		must(t, get(direct, site+secrets, "other.test:"+found[1], "Forbidden"))
		if conn, err := net.Dial("tcp", "127.0.0.2:"+found[1]); err == nil {
			_ = conn.Close()
			t.Error("it listens on every address")
		}
		term.Send("\x03")
		term.Wait()

		if r := h.TryKubectl("exec", "web", "--", "wget", "-qO-", "http://dashboard.kube-system"+secrets); !regexp.MustCompile("40[13]").MatchString(r.Stderr) {
			t.Errorf("a pod was not refused: %s", r)
		}
	})
}

// testVolumeSnapshots has the real snapshot controller and sidecars, and a substitute for the driver and its registrar.
func testVolumeSnapshots(t *testing.T, h *harness.H) {
	const substitute, class = "localhost/substitute/csi:1.0", "accessModes: [ReadWriteOnce], storageClassName: csi-hostpath-sc"
	enable(h, "csi-hostpath-driver", "--images", "HostPathPlugin="+substitute, "--images", "NodeDriverRegistrar="+substitute)
	h.Apply(claim("original", class) + mounting("original", "original", "true"))
	await(h, "condition=Ready", "pod/original")
	h.Kubectl("exec", "original", "--", "sh", "-c", "echo before >/data/note")
	h.Apply(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: saved}, spec: {source: {persistentVolumeClaimName: original}}}`)
	await(h, "jsonpath={.status.readyToUse}=true", "volumesnapshot/saved")
	h.Kubectl("exec", "original", "--", "sh", "-c", "echo after >/data/note")

	h.Apply(claim("restored", class+", dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: saved}") + mounting("restored", "restored", "true"))
	await(h, "condition=Ready", "pod/restored")
	wantText(t, h.Kubectl("exec", "restored", "--", "cat", "/data/note"), "before")

	h.Kubectl("delete", "pod/original", "pod/restored", "volumesnapshot/saved", "pvc/original", "pvc/restored")
	await(h, "delete", "pv", "--all")
	h.Must("addons", "disable", "csi-hostpath-driver", "volumesnapshots")
}
