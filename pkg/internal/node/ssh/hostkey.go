package ssh

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// pins are the host keys that a profile remembers for one node: the node's
// own under the empty name, and each jump host's under its address.
type pins struct {
	mu   sync.Mutex
	keys map[string]gossh.PublicKey
	// damaged keeps a pin that cannot be read from transient for a first use.
	damaged bool
}

// parsePins reads authorized_keys lines. The first is the node's, and the
// comment of each further one names a jump host.
func parsePins(text string) *pins {
	p := &pins{keys: map[string]gossh.PublicKey{}}
	for line := range strings.Lines(strings.TrimSpace(text)) {
		key, name, _, _, err := gossh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			p.damaged = true
			continue
		}
		if len(p.keys) == 0 {
			name = ""
		}
		p.keys[name] = key
	}
	return p
}

func (p *pins) get(name string) gossh.PublicKey {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.keys[name]
}

func (p *pins) set(name string, key gossh.PublicKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keys[name] = key
}

func (p *pins) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(p.keys)) {
		key := bytes.TrimSpace(gossh.MarshalAuthorizedKey(p.keys[name]))
		lines = append(lines, strings.TrimSpace(string(key)+" "+name))
	}
	return strings.Join(lines, "\n")
}

// trust decides on one host's key. A key passes if it is the pinned one, if
// known_hosts vouches for it, or if neither has heard of the host.
type trust struct {
	host   *host
	pinned gossh.PublicKey
	lookup gossh.HostKeyCallback
	// lines are those of all the known_hosts files, which lookup sees as one.
	lines []knownLine

	accepted gossh.PublicKey
	firstUse bool
}

type knownLine struct {
	place     string
	authority bool
}

// newTrust reads the known_hosts files. Like ssh and unlike the knownhosts
// package, it passes over lines that it cannot parse, which takes a cleaned copy.
func newTrust(h *host, pinned gossh.PublicKey) (*trust, error) {
	t := &trust{host: h, pinned: pinned}
	var clean bytes.Buffer
	for _, file := range h.knownHosts {
		data, _ := os.ReadFile(file)
		for i, line := range bytes.Split(data, []byte("\n")) {
			marker, hosts, key, _, _, err := gossh.ParseKnownHosts(line)
			if err != nil || !slices.Contains([]string{"", "cert-authority", "revoked"}, marker) {
				continue
			}
			if marker != "" {
				clean.WriteString("@" + marker + " ")
			}
			fmt.Fprintf(&clean, "%s %s", strings.Join(hosts, ","), gossh.MarshalAuthorizedKey(key))
			t.lines = append(t.lines, knownLine{fmt.Sprintf("%s:%d", file, i+1), marker == "cert-authority"})
		}
	}
	if len(t.lines) == 0 {
		return t, nil
	}
	var err error
	if t.lookup, err = parseKnownHosts(clean.Bytes()); err != nil {
		return nil, fault.BadFile.Wrap(err, "cannot read %s", h.knownHosts[0])
	}
	return t, nil
}

func parseKnownHosts(data []byte) (gossh.HostKeyCallback, error) {
	f, err := os.CreateTemp("", "dozekube-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	return knownhosts.New(f.Name())
}

func (t *trust) ask(key gossh.PublicKey) error {
	if t.lookup == nil {
		return &knownhosts.KeyError{}
	}
	name := t.host.address()
	if t.host.keyAlias != "" {
		name = net.JoinHostPort(t.host.keyAlias, "22")
	}
	return t.lookup(name, &net.TCPAddr{IP: net.IPv4zero}, key)
}

// known lists what known_hosts has for the host, by asking about a key that nobody has.
func (t *trust) known() (keys []knownhosts.KnownKey, authority bool) {
	nobody, _ := gossh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](t.ask(nobody)); ok {
		for _, want := range mismatch.Want {
			if t.lines[want.Line-1].authority {
				authority = true
			} else {
				keys = append(keys, want)
			}
		}
	}
	return keys, authority
}

// algorithms puts first the kinds of key that can be checked, so that a host
// with several keys does not look changed for showing another one.
func (t *trust) algorithms() []string {
	var kinds []string
	if t.pinned != nil {
		kinds = append(kinds, t.pinned.Type())
	}
	keys, authority := t.known()
	for _, known := range keys {
		kinds = append(kinds, known.Key.Type())
	}
	rank := func(algorithm string) int {
		certificate := strings.Contains(algorithm, "-cert-")
		if algorithm == gossh.KeyAlgoRSASHA256 || algorithm == gossh.KeyAlgoRSASHA512 {
			algorithm = gossh.KeyAlgoRSA
		}
		switch i := slices.Index(kinds, algorithm); {
		case i >= 0:
			return i
		case certificate && authority:
			return len(kinds)
		case algorithm == gossh.KeyAlgoED25519:
			return len(kinds) + 1
		}
		return len(kinds) + 2
	}
	all := gossh.SupportedAlgorithms().HostKeys
	slices.SortStableFunc(all, func(a, b string) int { return rank(a) - rank(b) })
	return all
}

func (t *trust) check(offered gossh.PublicKey) error {
	key, verdict := offered, t.ask(offered)
	if cert, ok := offered.(*gossh.Certificate); ok {
		if key = cert.Key; verdict != nil {
			verdict = t.ask(key)
		}
	}
	address := t.host.address()
	known, _ := t.known()
	switch _, revoked := errors.AsType[*knownhosts.RevokedError](verdict); {
	case revoked:
		return fault.SSHHostKey.New("known_hosts does not allow the host key of %s: %s", address, fingerprint(key))
	case verdict == nil, t.pinned != nil && sameKey(t.pinned, key):
	case t.pinned != nil:
		return fault.SSHHostKey.New("the host key of %s has changed from %s to %s", address, fingerprint(t.pinned), fingerprint(key))
	case len(known) > 0:
		was := fmt.Sprintf("%s (%s)", fingerprint(known[0].Key), t.lines[known[0].Line-1].place)
		return fault.SSHHostKey.New("the host key of %s has changed from %s to %s", address, was, fingerprint(key))
	case t.host.strict:
		return fault.SSHHostKey.New("known_hosts does not allow the host key of %s: %s", address, fingerprint(key))
	default:
		t.firstUse = true
	}
	t.accepted = key
	return nil
}
