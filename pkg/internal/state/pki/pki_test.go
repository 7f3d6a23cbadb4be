package pki

import (
	"bytes"
	"crypto/x509"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func issue(t *testing.T, dir, name string, spec Spec) Pair {
	t.Helper()
	pair, err := NewStore(dir).Issue(name, spec)
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

func verifies(t *testing.T, dir string, pair Pair, by Authority, opts x509.VerifyOptions) bool {
	t.Helper()
	authority, err := NewStore(dir).Authority(by)
	if err != nil {
		t.Fatal(err)
	}
	opts.Roots = x509.NewCertPool()
	opts.Roots.AddCert(authority.cert)
	_, err = pair.cert.Verify(opts)
	return err == nil
}

func TestCertificateIsKeptUntilItsSpecChanges(t *testing.T) {
	dir := t.TempDir()
	spec := Spec{Authority: Cluster, User: "api", Groups: []string{"b", "a"}, Hosts: []string{"node", "10.0.0.2", "node"}}
	first := issue(t, dir, "api", spec)
	if again := issue(t, dir, "api", spec); !bytes.Equal(first.Cert, again.Cert) || !bytes.Equal(first.Key, again.Key) {
		t.Error("the same spec gave another certificate")
	}
	spec.Hosts = []string{"node", "10.0.0.3"}
	if moved := issue(t, dir, "api", spec); !verifies(t, dir, moved, Cluster, x509.VerifyOptions{DNSName: "10.0.0.3"}) {
		t.Error("the new address is not in the certificate")
	}
}

func TestCertificateIsRenewedBeforeItEnds(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		spec := Spec{Authority: Cluster, User: "admin"}
		first := issue(t, dir, "admin", spec)
		time.Sleep(lifetime - renewWithin + day)
		if renewed := issue(t, dir, "admin", spec); !renewed.cert.NotAfter.After(first.cert.NotAfter) {
			t.Error("not renewed")
		}
	})
}

func TestClientOfTheAPIIsNoClientOfEtcdAndNoServer(t *testing.T) {
	dir := t.TempDir()
	pair := issue(t, dir, "user", Spec{Authority: Cluster, User: "user"})
	asClient := x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if !verifies(t, dir, pair, Cluster, asClient) || verifies(t, dir, pair, Etcd, asClient) || verifies(t, dir, pair, Cluster, x509.VerifyOptions{}) {
		t.Error("the certificate is trusted for the wrong things")
	}
}

func TestDamagedAuthorityIsLeftAloneAndDamagedLeafReplaced(t *testing.T) {
	dir := t.TempDir()
	spec := Spec{Authority: Cluster, User: "user"}
	issue(t, dir, "user", spec)
	damage := func(name string) {
		if err := os.WriteFile(NewStore(dir).path(name), []byte("cut"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	damage("user")
	issue(t, dir, "user", spec)
	damage(string(Cluster))
	if _, err := NewStore(dir).Issue("user", spec); !fault.Is(err, fault.DamagedKeys) {
		t.Errorf("got %v, want %s", err, fault.DamagedKeys.ID)
	}
	if data, _ := os.ReadFile(NewStore(dir).path(string(Cluster))); string(data) != "cut" {
		t.Error("the damaged authority was overwritten")
	}
}

func TestForgetNodeSparesOtherNodes(t *testing.T) {
	dir := t.TempDir()
	for _, node := range []string{"dev", "dev-m02"} {
		issue(t, dir, OfNode(node, "system:kube-proxy"), Spec{Authority: Cluster, User: "proxy"})
	}
	store := NewStore(dir)
	if err := store.ForgetNode("dev"); err != nil {
		t.Fatal(err)
	}
	_, gone := store.Stored(OfNode("dev", "system:kube-proxy"))
	_, kept := store.Stored(OfNode("dev-m02", "system:kube-proxy"))
	if gone == nil || kept != nil {
		t.Errorf("dev: %v, dev-m02: %v", gone, kept)
	}
}
