//go:build long

package kind_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"
)

const externalProvider = `
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  apiServer: {extraArgs: {v: "3"}}
  controllerManager: {extraArgs: {cloud-provider: external, v: "3"}}
  ---
  kind: InitConfiguration
  nodeRegistration: {kubeletExtraArgs: {cloud-provider: external, v: "3"}}
  ---
  kind: JoinConfiguration
  nodeRegistration: {kubeletExtraArgs: {cloud-provider: external, v: "3"}}
nodes:
- extraMounts: [{hostPath: ./sa.key, containerPath: /etc/kubernetes/pki/sa.key}]
- role: worker
`

func TestLongPatchesForACloudProviderAndASigningKey(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	p, _ := createPatched(t, externalProvider, map[string]string{
		"sa.key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	const taint = "node.cloudprovider.kubernetes.io/uninitialized"
	for _, node := range []string{"control-plane", "worker"} {
		p.shows(p.nodeField(node, "{.spec.taints[*].key}"), taint)
	}
	p.shows(p.Kubectl("get", "--raw", "/openid/v1/jwks"), base64.RawURLEncoding.EncodeToString(key.N.Bytes()))

	// This is the provider's part, which a later start must not undo.
	p.Kubectl("taint", "nodes", "--all", taint+"-")
	p.Start()
	p.RunPod("client", "sleep 9999")
	p.shows(p.nodeField("worker", "{.spec.taints[*].key}"), "!"+taint)
}

func TestLongPatchesWithoutKubeProxy(t *testing.T) {
	p, created := createPatched(t, "networking: {kubeProxyMode: none, disableDefaultCNI: true, dnsSearch: []}", nil)
	p.shows(created.Stderr, "in place of kube-proxy", "CNI plugin")
	p.shows(p.exec("control-plane", "sh", "-c", "ps -e -o comm; iptables-save; cat /etc/resolv.conf"), "kubelet", "!kube-proxy", "!KUBE-SERVICES", "!\nsearch")
	if status := p.Status(); status.Code != 0 || strings.Contains(created.Stderr, "failed") {
		t.Errorf("the status is %+v after %s", status, created)
	}
}
