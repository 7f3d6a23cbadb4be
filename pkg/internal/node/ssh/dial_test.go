//go:build unix

package ssh

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func line(key gossh.Signer) string { return string(gossh.MarshalAuthorizedKey(key.PublicKey())) }

func wantFailure(t *testing.T, target Target, kind fault.Kind) {
	t.Helper()
	c, err := Dial(t.Context(), target)
	if err == nil {
		_ = c.Close()
	}
	if !fault.Is(err, kind) {
		t.Errorf("got %v, want %s", err, kind.ID)
	}
}

func TestHostKeys(t *testing.T) {
	user := newHome(t)
	_, edwards := newKey(t)
	_, other := newKey(t)
	_, authority := newKey(t)
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	nist, _ := gossh.NewSignerFromKey(private)
	cert := &gossh.Certificate{Key: edwards.PublicKey(), CertType: gossh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: gossh.CertTimeInfinity}
	if err := cert.SignCert(rand.Reader, authority); err != nil {
		t.Fatal(err)
	}
	certified, _ := gossh.NewCertSigner(cert, edwards)
	s := (&server{allowed: user.PublicKey(), hostKeys: []gossh.Signer{nist, edwards, certified}}).start(t)
	name := fmt.Sprintf("[127.0.0.1]:%d", s.port)

	for _, tc := range []struct {
		name, config, known, pinned string
		want                        gossh.Signer
		firstUse                    bool
	}{
		{name: "first use", want: edwards, firstUse: true},
		{name: "strict", config: "StrictHostKeyChecking yes"},
		{name: "pinned", pinned: line(edwards), want: edwards},
		{name: "pinned of a less preferred kind", pinned: line(nist), want: nist},
		{name: "changed since the pin", pinned: line(other)},
		{name: "changed, and known_hosts agrees", pinned: line(other), known: name + " " + line(edwards), want: edwards},
		{name: "known of a less preferred kind", known: name + " " + line(nist), want: nist},
		{name: "hashed, after rubbish", known: "rubbish\n" + knownhosts.HashHostname(name) + " " + line(edwards), want: edwards},
		{name: "known as another", known: name + " " + line(other)},
		{name: "known under an alias", config: "HostKeyAlias box", known: "box " + line(other)},
		{name: "another host is known", known: "example.test " + line(other), want: edwards, firstUse: true},
		{name: "revoked", pinned: line(edwards), known: "@revoked * " + line(edwards)},
		{name: "certified", known: "@cert-authority " + name + " " + line(authority), want: edwards},
	} {
		t.Run(tc.name, func(t *testing.T) {
			writeFile(t, "config", tc.config+"\nGlobalKnownHostsFile none\n")
			writeFile(t, "known_hosts", tc.known)
			var shown strings.Builder
			target := Target{Login: s.login(), UI: ui.New(&shown, &shown)}
			target.Login.HostKey = tc.pinned
			if tc.want == nil {
				wantFailure(t, target, fault.SSHHostKey)
				return
			}
			if got := mustDial(t, target).HostKey(); got+"\n" != line(tc.want) {
				t.Errorf("pinned %s", got)
			}
			if strings.Contains(shown.String(), gossh.FingerprintSHA256(tc.want.PublicKey())) != tc.firstUse {
				t.Errorf("showed %q", shown.String())
			}
		})
	}
	damaged := s.login()
	damaged.HostKey = "ssh-ed25519 AAAA"
	wantFailure(t, Target{Login: damaged}, fault.DamagedKeys)
}

func TestAliasAndJumpHost(t *testing.T) {
	programs := map[string]string{"without an ssh program": t.TempDir()}
	if _, err := exec.LookPath("ssh"); err == nil {
		programs["with an ssh program"] = os.Getenv("PATH")
	}
	for name, path := range programs {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", path)
			jump := (&server{allowed: newHome(t).PublicKey()}).start(t)
			node := (&server{allowed: writeKey(t, "for-dev", "").PublicKey()}).start(t)
			writeFile(t, "config", fmt.Sprintf(`Host box
  Port %d
  User dev
  IdentityFile ~/.ssh/for-%%r
  ProxyJump door:%d
Host loop
  ProxyJump loop
Host box door
  HostName 127.0.0.1
`, node.port, jump.port))
			login := profile.Login{Address: "box"}
			login.HostKey = mustDial(t, Target{Login: login}).HostKey()
			if jump.logins.Load() != 1 || node.logins.Load() != 1 {
				t.Errorf("%d and %d logins", jump.logins.Load(), node.logins.Load())
			}
			if name, err := HostName(t.Context(), login); name != "127.0.0.1" {
				t.Errorf("the alias is %q: %v", name, err)
			}
			mustDial(t, Target{Login: login})

			// The jump host's key is pinned too.
			login.HostKey = strings.Replace(login.HostKey, strings.TrimSpace(line(jump.hostKeys[0])), strings.TrimSpace(line(node.hostKeys[0])), 1)
			wantFailure(t, Target{Login: login}, fault.SSHHostKey)
			wantFailure(t, Target{Login: profile.Login{Address: "loop"}}, fault.BadFile)
		})
	}
}

func TestProxyCommand(t *testing.T) {
	s := (&server{allowed: newHome(t).PublicKey()}).start(t)
	writeFile(t, "config", `Host 127.0.0.1
  ProxyCommand bash -c 'exec 3<>/dev/tcp/%h/%p; cat <&3 & exec cat >&3'
Host localhost
  ProxyCommand false
Host passing
  ProxyCommand false
  ProxyUseFdpass yes
`)
	mustDial(t, Target{Login: s.login()})
	wantFailure(t, Target{Login: profile.Login{Address: "localhost", Port: s.port}}, fault.SSHUnreachable)
	wantFailure(t, Target{Login: profile.Login{Address: "passing"}}, fault.BadFile)
}

func TestAnAgentOnWindowsMayBeAPipe(t *testing.T) {
	for socket, want := range map[string]string{"": `\\.\pipe\openssh-ssh-agent`, "//./pipe/vault": `\\.\pipe\vault`, `C:\agent.sock`: ""} {
		if pipe, ok := agentPipe(socket); ok != (want != "") || ok && pipe != want {
			t.Errorf("%q gave %q, %v", socket, pipe, ok)
		}
	}
}

func TestPassphraseIsAskedOnceAndOnlyIfNeeded(t *testing.T) {
	plain := newHome(t)
	s := (&server{allowed: writeKey(t, "id_ecdsa", "right").PublicKey()}).start(t)
	answers := []string{"wrong", "right"}
	ask := func(string) ([]byte, error) {
		if len(answers) == 0 {
			t.Fatal("asked again")
		}
		answer := answers[0]
		answers = answers[1:]
		return []byte(answer), nil
	}
	mustDial(t, Target{Login: (&server{allowed: plain.PublicKey()}).start(t).login(), Passphrase: ask})
	if len(answers) != 2 {
		t.Fatal("asked for a key that the host does not take")
	}
	wantFailure(t, Target{Login: s.login()}, fault.SSHKey)
	mustDial(t, Target{Login: s.login(), Passphrase: ask})
	mustDial(t, Target{Login: s.login(), Passphrase: ask})
}

func TestEachFailureHasItsKind(t *testing.T) {
	newHome(t)
	writeFile(t, "config", "Host localhost\n  HostName 127.0.0.1\n  ConnectTimeout 1\n")
	_, unowned := newKey(t)
	wantFailure(t, Target{Login: (&server{allowed: unowned.PublicKey()}).start(t).login()}, fault.SSHLogin)

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target := Target{Login: profile.Login{Address: "localhost", Port: silent.Addr().(*net.TCPAddr).Port}}
	wantFailure(t, target, fault.SSHTimeout)
	_ = silent.Close()
	wantFailure(t, target, fault.SSHRefused)

	for _, login := range []profile.Login{{}, {Address: "-v"}, {Address: "a b"}, {Address: "a;b"}, {Address: "a", User: "$(b)"}, {Address: "a", Port: 1 << 16}} {
		if err := CheckLogin(login); !fault.Is(err, fault.BadValue) {
			t.Errorf("%+v: got %v", login, err)
		}
	}
}
