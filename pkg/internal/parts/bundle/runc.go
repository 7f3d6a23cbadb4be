package bundle

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// runcPatience bounds what a cluster that could start at once waits for its runc. A download that is cut short resumes at the next start.
var runcPatience = 10 * time.Second

// PatchedRunc returns the runc that a cluster is to have: the current one if that is a later patch of its own, and can be had
// for all its architectures. runc keeps pods from the node, and is replaced with no restart and no change to any data.
func PatchedRunc(ctx context.Context, o Options, have profile.Parts, arches []string) string {
	line := strings.TrimSuffix(have.Runc, path.Ext(have.Runc)) + "."
	if !IsOlder(have.Runc, CurrentParts.Runc) || !strings.HasPrefix(CurrentParts.Runc, line) {
		return have.Runc
	}
	ctx, cancel := context.WithTimeout(ctx, runcPatience)
	defer cancel()
	o.OfficialOnly = true
	for _, o.Arch = range arches {
		all := releases(DefaultKubernetesVersion, CurrentParts, o.Arch)
		want := request{title: runc + " " + CurrentParts.Runc, releases: slices.DeleteFunc(all, func(r release) bool { return r.project != runc })}
		if _, err := want.fill(ctx, o, "linux"); err != nil {
			if !o.Offline {
				o.UI.Warn("the cluster keeps runc %s for now: %v", have.Runc, err)
			}
			return have.Runc
		}
	}
	return CurrentParts.Runc
}
