package status

import (
	"context"
	"encoding/json"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// unservedWarnings is empty if the node cannot be asked, which the rest of the status shows.
func unservedWarnings(ctx context.Context, o *operation.Operation) (warnings []string) {
	conn, err := o.ControlPlane().Conn(ctx)
	if err != nil {
		return nil
	}
	var counts map[string]int
	if out, err := remote.Output(ctx, conn, "cat "+layout.CountFile); err != nil || json.Unmarshal(out, &counts) != nil {
		return nil
	}
	for _, a := range o.Catalog.All() {
		if a.Enabled(o.Profile) {
			continue
		}
		found, _ := a.Warnings(o.Profile, counts) // An addon that is off may lack a setting.
		for _, warning := range found {
			warnings = append(warnings, warning+" "+o.UI.Text(i18n.M("First run: dozekube addons enable %s", a.Name)))
		}
	}
	return warnings
}
