//go:build unix

package flags

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// encryptionFlag writes a configuration with the providers, and returns the flag that names it.
func encryptionFlag(h *harness.H, name string, providers ...string) string {
	const config = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: [{resources: [secrets], providers: [%s]}]"
	write(h.T, filepath.Join(h.Home, "files", "etc", name), fmt.Sprintf(config, strings.Join(providers, ", ")))
	return "--extra-config=apiserver.encryption-provider-config=/etc/" + name
}

func key(name string) string {
	return fmt.Sprintf("{aescbc: {keys: [{name: %s, secret: %s}]}}", name, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%32s", name)))
}

const identity = "{identity: {}}"

func readsSecret(h *harness.H) {
	h.T.Helper()
	contains(h.T, h.Kubectl("get", "secret", "kept", "-o", "jsonpath={.data.word}"), base64.StdEncoding.EncodeToString([]byte("sesame")))
}

// keepsItsKeys needs a cluster with kubelet.max-pods among its flags.
func keepsItsKeys(t *testing.T, h *harness.H) {
	said := start(h, encryptionFlag(h, "first.yaml", key("first"), identity))
	contains(t, said, "the new --extra-config replaces the saved list, and drops: ", "kubelet.max-pods")
	h.Kubectl("create", "secret", "generic", "kept", "--from-literal=word=sesame")
	for _, flag := range []string{"--dry-run=false", "--dry-run"} {
		h.Fails(11, []string{"start", flag, "--extra-config=kubelet.max-pods=200"}, "DATA_ENCRYPTED", "apiserver.encryption-provider-config")
	}
	readsSecret(h)
}
