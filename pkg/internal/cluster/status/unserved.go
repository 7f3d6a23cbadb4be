package status

import (
	"encoding/json"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
)

const countScript = "exec cat " + layout.CountFile + " 2>/dev/null"

// unservedWarnings takes the output of countScript. It is empty if the node could not be asked, which the rest of the status shows.
func unservedWarnings(o *operation.Operation, counted string) (warnings []string) {
	var counts map[string]int
	if json.Unmarshal([]byte(counted), &counts) != nil {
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
