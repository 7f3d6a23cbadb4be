package bundle

import (
	"cmp"
	"context"
	"os/exec"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// MakeStandIn runs an image's Maker, and returns the archive's path. Making one
// downloads packages, so offline it only says how, and returns no path.
func (i Image) MakeStandIn(ctx context.Context, o Options) (string, error) {
	if o.Offline {
		o.UI.Warn("the cache has no stand-in for %s. Make it with: %s", i.Ref, shellescape.Quote(i.Maker))
		return "", nil
	}
	step := o.UI.Step("Making a stand-in for %s, which can take some minutes", i.Ref)
	out, err := exec.CommandContext(ctx, i.Maker).CombinedOutput()
	if step.End(err) != nil {
		return "", fault.PartsMissing.New("cannot make a stand-in for %s: %s", i.Ref, cmp.Or(strings.TrimSpace(string(out)), err.Error()))
	}
	return strings.TrimSuffix(i.Maker, ".make"), nil
}
