package container

import (
	"context"
	"encoding/json"
	"strings"
	"time"
)

// pruneImages removes the node images that current, which has just been built,
// replaces. The engine refuses those that a container still uses, and no failure
// here is worth reporting.
func (d *containerDriver) pruneImages(ctx context.Context, current string) {
	out, _ := d.engine.Output(ctx, "image", "ls", "--format", "{{.Repository}}:{{.Tag}}", imageRepository)
	for ref := range strings.FieldsSeq(string(out)) {
		if ref == current || !strings.HasPrefix(ref, imageRepository+":") {
			continue
		}
		var created time.Time
		out, _ := d.engine.Output(ctx, "image", "inspect", "--format", "{{json .Created}}", ref)
		// The start that built a very new one may not have run its container yet.
		if json.Unmarshal(out, &created) == nil && time.Since(created) > time.Minute {
			_, _ = d.engine.Output(ctx, "image", "rm", ref)
		}
	}
}
