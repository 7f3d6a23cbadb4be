package harness

import (
	"fmt"
	"os"
	"path/filepath"
)

// Save writes files, by their paths within the scratch folder.
func (h *H) Save(files map[string]string) {
	h.T.Helper()
	for name, text := range files {
		path := filepath.Join(h.Dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			h.T.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			h.T.Fatal(err)
		}
	}
}

// StoppedProfile writes the profile of a cluster that has no machine. more is JSON for further fields, each after a comma.
func (h *H) StoppedProfile(more string) {
	h.T.Helper()
	h.Save(map[string]string{"home/profiles/" + h.Profile + "/config.json": fmt.Sprintf(`{
  "Version": 1, "Name": %q, "ID": "id-%[1]s", "Driver": %q,
  "KubernetesVersion": "v1.34.3", "ContainerRuntime": "containerd",
  "Nodes": [{"Name": %[1]q, "Role": "control-plane"}]%[3]s
}
`, h.Profile, EngineName(), more)})
}
