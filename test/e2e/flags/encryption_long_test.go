//go:build unix && long

package flags

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongEncryptedSecrets(t *testing.T) {
	h := harness.New(t)
	h.Start("--extra-config=kubelet.max-pods=50")
	h.Step("the keys cannot be dropped", keepsItsKeys)
	h.Step("nor can those of a stopped cluster, which stays stopped", func(t *testing.T, h *harness.H) {
		h.Must("stop")
		h.Fails(11, []string{"start", "--extra-config="}, "DATA_ENCRYPTED")
		contains(t, h.Status().Host, "Stopped")
		h.Start()
	})
	h.Step("other keys fail with the API server's own words", func(_ *testing.T, h *harness.H) {
		isRolledBack(h, 100, encryptionFlag(h, "second.yaml", key("second"), identity), "cannot decrypt", "/registry/secrets/default/kept")
		readsSecret(h)
	})
	h.Step("they can be dropped once all is decrypted", func(t *testing.T, h *harness.H) {
		start(h, encryptionFlag(h, "plain.yaml", identity, key("first")))
		h.Kubectl("annotate", "secrets", "--all", "--all-namespaces", "stored=plain")
		contains(t, start(h, "--extra-config="), "drops: apiserver.encryption-provider-config")
		readsSecret(h)
	})
}
