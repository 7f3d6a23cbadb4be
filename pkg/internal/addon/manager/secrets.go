package manager

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
)

// redactor takes the addon's secrets, its chart's among them, out of text that may quote them, such as a journal or an error of Helm's.
func (r *rendering) redactor() redact.Redactor {
	if r.release == nil {
		return redact.New(r.Secrets(r.profile, nil)...)
	}
	// The addon's own values for its chart may be secret too.
	return redact.New(append(r.Secrets(r.profile, r.release.archive), r.release.archive.Secrets().In(r.release.values)...)...)
}

// digestKey keys the digests that an addon's objects carry, which anyone who can
// list pods can read. Where they cover a secret, the key is itself a secret, so
// that guesses cannot be tried against them. Clusters store these digests, so
// another key would restart an addon's pods and run its finished Jobs again.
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
