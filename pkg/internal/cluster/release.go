package cluster

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
)

// latestRelease is where the newest release is described.
const latestRelease = "api.github.com/repos/dozekube/dozekube/releases/latest"

// LatestVersion asks for the version of dozekube's newest release.
func LatestVersion(ctx context.Context, env operation.Env) (string, error) {
	if env.Offline {
		return "", fault.Download.New("cannot download %s", latestRelease).Next("Leave out --offline.")
	}
	authorities, err := bundle.ExtraCAs(env.Dirs)
	if err != nil {
		return "", err
	}
	client, err := download.New(authorities, nil)
	if err != nil {
		return "", err
	}
	defer client.Close()
	text, err := client.Text(ctx, latestRelease)
	if err != nil {
		return "", err
	}
	var release struct {
		Tag string `json:"tag_name"`
	}
	if json.Unmarshal(text, &release) != nil || !regexp.MustCompile(`^v\d[\w.+-]*$`).MatchString(release.Tag) {
		return "", fault.Download.New("%s names no version", latestRelease)
	}
	return release.Tag, nil
}
