// Package pki makes a cluster's keys and certificates and keeps them in the
// profile's folder. Asking for the same thing again gives the same bytes, so
// that converging a cluster twice restarts nothing.
package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

const (
	day               = 24 * time.Hour
	authorityLifetime = 30 * 365 * day
	lifetime          = 2 * 365 * day
	// renewWithin is how close to its end a certificate gets replaced.
	renewWithin = 365 * day
	// clockSkew lets a node whose clock is behind accept a new certificate.
	clockSkew = day
)

// Authority names one of a cluster's certificate authorities. They are separate
// so that a client of the API is no client of etcd and cannot pose as the proxy.
type Authority string

// The authorities.
const (
	Cluster    Authority = "ca"
	Etcd       Authority = "etcd-ca"
	FrontProxy Authority = "front-proxy-ca"
	// Tokens signs service account tokens rather than certificates.
	Tokens Authority = "service-account"
)

// Spec is what a certificate says.
type Spec struct {
	Authority Authority
	User      string
	Groups    []string
	// Hosts are names and addresses. A certificate with any is valid for a server as well as a client.
	Hosts []string
}

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte

	cert   *x509.Certificate
	signer crypto.Signer
}

// Validity is when the certificate begins and ends.
func (p Pair) Validity() (from, until time.Time) { return p.cert.NotBefore, p.cert.NotAfter }

// PublicKey is the certificate's, in PEM.
func (p Pair) PublicKey() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: p.cert.RawSubjectPublicKeyInfo})
}

// Store is safe for concurrent use. Each pair is one file, so a killed command
// never leaves a certificate without its key.
type Store struct {
	dir string

	mu          sync.Mutex
	authorities map[Authority]Pair
}

// NewStore returns the store in dir, which is created on first use.
func NewStore(dir string) *Store {
	return &Store{dir: dir, authorities: map[Authority]Pair{}}
}

// Authority loads or creates an authority. A damaged one is never replaced,
// since everything that trusts it would stop working.
func (s *Store) Authority(name Authority) (Pair, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pair, ok := s.authorities[name]; ok {
		return pair, nil
	}
	pair, err := s.load(string(name))
	if errors.Is(err, fs.ErrNotExist) {
		pair, err = s.create(string(name), authorityTemplate("dozekube-"+string(name)), nil)
	}
	if err == nil {
		s.authorities[name] = pair
	}
	return pair, err
}

// Issue returns the stored certificate of that name if it still says what spec
// says and is far from its end, and otherwise replaces it.
func (s *Store) Issue(name string, spec Spec) (Pair, error) {
	authority, err := s.Authority(spec.Authority)
	if err != nil {
		return Pair{}, err
	}
	want := template(spec)
	if pair, err := s.load(name); err == nil && serves(pair.cert, want, authority.cert) {
		return pair, nil
	}
	return s.create(name, want, &authority)
}

// Stored returns a pair as it is, for commands that must write nothing.
func (s *Store) Stored(name string) (Pair, error) { return s.load(name) }

// OfNode is the name under which a node's certificate is stored.
func OfNode(node, name string) string { return node + "_" + name }

// ForgetNode removes the certificates of a node that is gone.
func (s *Store) ForgetNode(node string) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if err == nil && strings.HasPrefix(entry.Name(), OfNode(node, "")) {
			err = os.Remove(filepath.Join(s.dir, entry.Name()))
		}
	}
	return err
}

func (s *Store) path(name string) string {
	return filepath.Join(s.dir, url.QueryEscape(name)+".pem")
}

func (s *Store) load(name string) (Pair, error) {
	data, err := os.ReadFile(s.path(name))
	if err != nil {
		return Pair{}, fault.LocalFile.Wrap(err, "cannot read %s", s.path(name))
	}
	parsed, err := tls.X509KeyPair(data, data)
	if err != nil {
		return Pair{}, fault.DamagedKeys.Wrap(err, "%s is damaged", s.path(name))
	}
	key, ok := parsed.PrivateKey.(*ecdsa.PrivateKey)
	if !ok {
		return Pair{}, fault.DamagedKeys.New("%s is damaged", s.path(name))
	}
	return encode(parsed.Leaf, key)
}

// create signs with parent, or with the new key itself if parent is nil.
func (s *Store) create(name string, want *x509.Certificate, parent *Pair) (Pair, error) {
	// P-256 keys take microseconds to make, where RSA takes a noticeable part of a start.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if parent == nil {
		parent = &Pair{cert: want, signer: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, want, parent.cert, key.Public(), parent.signer)
	if err != nil {
		return Pair{}, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Pair{}, err
	}
	pair, err := encode(cert, key)
	if err != nil {
		return Pair{}, err
	}
	if err = os.MkdirAll(s.dir, 0o700); err == nil {
		err = atomicwriter.WriteFile(s.path(name), slices.Concat(pair.Cert, pair.Key), 0o600)
	}
	if err != nil {
		return Pair{}, fault.LocalFile.Wrap(err, "cannot write %s", s.path(name))
	}
	return pair, nil
}

func encode(cert *x509.Certificate, key *ecdsa.PrivateKey) (Pair, error) {
	der, err := x509.MarshalECPrivateKey(key)
	return Pair{
		Cert:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}),
		Key:    pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}),
		cert:   cert,
		signer: key,
	}, err
}

func authorityTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
}

func template(spec Spec) *x509.Certificate {
	cert := &x509.Certificate{
		Subject:               pkix.Name{CommonName: spec.User, Organization: spec.Groups},
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().Add(lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if len(spec.Hosts) > 0 {
		cert.ExtKeyUsage = append(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(spec.Hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else if host != "" {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	return cert
}

func serves(have, want, authority *x509.Certificate) bool {
	sorted := func(s []string) []string { return slices.Sorted(slices.Values(s)) }
	return have.Subject.CommonName == want.Subject.CommonName &&
		slices.Equal(sorted(have.Subject.Organization), sorted(want.Subject.Organization)) &&
		slices.Equal(have.DNSNames, want.DNSNames) &&
		slices.EqualFunc(have.IPAddresses, want.IPAddresses, net.IP.Equal) &&
		bytes.Equal(have.AuthorityKeyId, authority.SubjectKeyId) &&
		time.Now().After(have.NotBefore) && time.Until(have.NotAfter) > renewWithin
}
