package ssh

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

const (
	passphraseTries = 3
	maxKeyFile      = 1 << 20
)

// unlocked keeps the outcome of asking for each key's passphrase, so that a
// command asks once however many hosts it connects to.
var unlocked struct {
	sync.Mutex
	keys map[string]func() (gossh.Signer, error)
}

// keyring is the keys to offer one host, in order.
type keyring struct {
	signers []gossh.Signer
	// names describe the keys in messages.
	names []string
	// onSign is called around each signature.
	onSign func() (done func())
	// failure is why a key that the host would take could not be unlocked.
	failure error
	agent   io.Closer
}

// loadKeys gathers the named key, the configured ones, and the agent's. The
// agent's copy of a key is preferred, since it needs no passphrase.
func loadKeys(target Target, h *host) (*keyring, error) {
	if target.Signer != nil {
		return &keyring{signers: []gossh.Signer{target.Signer}, names: []string{fingerprint(target.Signer.PublicKey())}}, nil
	}
	k := &keyring{}
	var held []gossh.Signer
	if conn, err := dialAgent(h.agent); err == nil {
		k.agent = conn
		held, _ = agent.NewClient(conn).Signers()
	}
	files := h.keyFiles
	if h.key != "" {
		files = []string{h.key}
	}
	var locked []func()
	for _, path := range files {
		public, open, ready, err := readKey(path, target.Passphrase)
		if err != nil && path == h.key {
			k.close()
			return nil, err
		} else if err != nil {
			continue
		}
		if i := slices.IndexFunc(held, func(s gossh.Signer) bool { return sameKey(s.PublicKey(), public) }); i >= 0 {
			open, ready = opened(held[i]), true
		}
		add := func() { k.addFile(path, public, open) }
		switch {
		case open == nil && path == h.key:
			k.close()
			return nil, fault.SSHKey.New("%s is not a private key that can be used", path)
		case ready:
			add()
		case open != nil:
			locked = append(locked, add)
		}
	}
	// With a key named, the agent's others would only use up the host's MaxAuthTries.
	if !h.identitiesOnly && h.key == "" {
		for _, s := range held {
			k.add("ssh-agent", s.PublicKey(), opened(s))
		}
	}
	for _, add := range locked {
		add()
	}
	if len(k.signers) == 0 {
		k.close()
		return nil, fault.SSHKey.New("there is no key to log in to %s with", h.address())
	}
	return k, nil
}

// addFile offers a key, after the certificate that lies beside it if there is one.
func (k *keyring) addFile(path string, public gossh.PublicKey, open func() (gossh.Signer, error)) {
	if cert, ok := readPublicKey(path + "-cert.pub").(*gossh.Certificate); ok {
		if s, err := gossh.NewCertSigner(cert, &lazySigner{k, public, open}); err == nil {
			k.signers = append(k.signers, s)
		}
	}
	k.add(path, public, open)
}

func (k *keyring) add(name string, public gossh.PublicKey, open func() (gossh.Signer, error)) {
	if slices.ContainsFunc(k.signers, func(s gossh.Signer) bool { return sameKey(s.PublicKey(), public) }) {
		return
	}
	k.signers = append(k.signers, &lazySigner{k, public, open})
	if !slices.Contains(k.names, name) {
		k.names = append(k.names, name)
	}
}

func (k *keyring) close() {
	if k.agent != nil {
		_ = k.agent.Close()
	}
}

func dialAgent(socket string) (io.ReadWriteCloser, error) {
	if pipe, ok := agentPipe(socket); ok && runtime.GOOS == "windows" {
		return os.OpenFile(pipe, os.O_RDWR, 0)
	}
	return net.Dial("unix", socket)
}

// agentPipe is the named pipe that a setting means on Windows, where it may be written with either slash.
func agentPipe(socket string) (pipe string, ok bool) {
	const pipes = `\\.\pipe\`
	pipe = cmp.Or(strings.ReplaceAll(socket, "/", `\`), pipes+"openssh-ssh-agent")
	return pipe, strings.HasPrefix(strings.ToLower(pipe), pipes)
}

// readKey reads a key file. open is nil when only the public half is at hand,
// as for a key in a hardware token, and ready says that open asks nothing.
func readKey(path string, ask func(string) ([]byte, error)) (public gossh.PublicKey, open func() (gossh.Signer, error), ready bool, err error) {
	data, err := readSmall(path)
	if err != nil {
		return nil, nil, false, fault.SSHKey.Wrap(err, "cannot read the key")
	}
	signer, err := gossh.ParsePrivateKey(data)
	if err == nil {
		return signer.PublicKey(), opened(signer), true, nil
	}
	if public = readPublicKey(path); public == nil {
		public = readPublicKey(path + ".pub")
	}
	missing, encrypted := errors.AsType[*gossh.PassphraseMissingError](err)
	if !encrypted {
		if public == nil {
			return nil, nil, false, fault.SSHKey.New("%s is not a private key that can be used", path)
		}
		return public, nil, false, nil
	}
	open = unlocker(path, data, ask)
	if missing.PublicKey != nil {
		public = missing.PublicKey
	}
	if public != nil {
		return public, open, false, nil
	}
	// The old PEM format hides the public half too.
	if signer, err = open(); err != nil {
		return nil, nil, false, err
	}
	return signer.PublicKey(), open, true, nil
}

func unlocker(path string, data []byte, ask func(string) ([]byte, error)) func() (gossh.Signer, error) {
	if ask == nil {
		return func() (gossh.Signer, error) {
			return nil, fault.SSHKey.New("the key %s needs a passphrase, and there is no terminal to ask on", path)
		}
	}
	unlocked.Lock()
	defer unlocked.Unlock()
	if unlocked.keys == nil {
		unlocked.keys = map[string]func() (gossh.Signer, error){}
	}
	if unlocked.keys[path] == nil {
		unlocked.keys[path] = sync.OnceValues(func() (gossh.Signer, error) {
			for range passphraseTries {
				passphrase, err := ask(path)
				if err != nil {
					return nil, err
				}
				signer, err := gossh.ParsePrivateKeyWithPassphrase(data, passphrase)
				if err == nil {
					return signer, nil
				}
				if len(passphrase) > 0 && !errors.Is(err, x509.IncorrectPasswordError) {
					return nil, fault.SSHKey.New("%s is not a private key that can be used", path)
				}
			}
			return nil, fault.SSHKey.New("wrong passphrase for the key %s", path)
		})
	}
	return unlocked.keys[path]
}

func opened(s gossh.Signer) func() (gossh.Signer, error) {
	return func() (gossh.Signer, error) { return s, nil }
}

func readSmall(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxKeyFile))
}

// readPublicKey returns nil unless the file holds a public key.
func readPublicKey(path string) gossh.PublicKey {
	data, _ := readSmall(path)
	key, _, _, _, _ := gossh.ParseAuthorizedKey(data)
	return key
}

func sameKey(a, b gossh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func fingerprint(key gossh.PublicKey) string { return key.Type() + " " + gossh.FingerprintSHA256(key) }

// lazySigner unlocks its key only once a host has said that it would take it.
type lazySigner struct {
	ring   *keyring
	public gossh.PublicKey
	open   func() (gossh.Signer, error)
}

func (s *lazySigner) PublicKey() gossh.PublicKey { return s.public }

func (s *lazySigner) Sign(rand io.Reader, data []byte) (*gossh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, "")
}

func (s *lazySigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*gossh.Signature, error) {
	defer s.ring.onSign()()
	signer, err := s.open()
	if err != nil {
		s.ring.failure = err
		return nil, err
	}
	if with, ok := signer.(gossh.AlgorithmSigner); ok {
		return with.SignWithAlgorithm(rand, data, algorithm)
	}
	return signer.Sign(rand, data)
}
