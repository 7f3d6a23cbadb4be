package manager

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const mask = "********"

// Display spells a value for people to read, with a mask in place of a secret.
func Display(s *addon.Setting, v profile.Value) string {
	text := s.Format(v)
	if s.IsSecret() && text != "" {
		return mask
	}
	return text
}

// newRedactor takes an addon's secrets out of text from the API server or a journal, which may quote them.
func newRedactor(a *addon.Addon, values map[string]profile.Value, secrets ...string) redact.Redactor {
	for _, s := range a.Settings {
		if s.IsSecret() {
			secrets = append(append(secrets, values[s.Name].Text), values[s.Name].List...)
		}
	}
	return redact.New(mask, secrets...)
}

// digestKey keys the digests that an addon's objects carry, which anyone who can
// list pods can read. Where they cover a secret, the key is itself a secret, so
// that guesses cannot be tried against them. The others keep the key of format 1,
// as a new one restarts the addon's pods.
func (m *Manager) digestKey(r *rendering) string {
	isSecret := func(o *apply.Object) bool { return o.GetKind() == "Secret" }
	if !slices.ContainsFunc(r.Settings, (*addon.Setting).IsSecret) && !slices.ContainsFunc(r.objects, isSecret) {
		return m.cluster.Profile.ID
	}
	return m.secretKey()
}

// loadSecretKey derives a key from the one that signs the cluster's tokens. A cluster
// that has never started has none, and nothing is applied to it, so any key will do.
func (m *Manager) loadSecretKey() string {
	signer, err := m.cluster.PKI.Stored(string(pki.Tokens))
	if err != nil {
		return rand.Text()
	}
	key := sha256.Sum256(append([]byte("addon digests\n"), signer.Key...))
	return string(key[:])
}
