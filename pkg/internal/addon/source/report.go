package source

import (
	"fmt"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

// Report shows the warnings, and returns the errors as one failure.
// Each takes a line that starts with FILE:LINE, which editors can follow.
func (c Checked) Report(u *ui.UI) error {
	var lines strings.Builder
	for _, p := range c.Problems {
		text := p.Error()
		if p.Hint != "" {
			text += ". " + p.Hint
		}
		if p.Warning {
			u.Warn("%s", text)
		} else {
			fmt.Fprintf(&lines, "\n%s", text)
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	return fault.BrokenAddon.New("%s:%s", i18n.T("addon %s is broken", c.Label), lines.String()).
		Next("Correct the file and run the command again.")
}

// WarnOfReach says what trusting an addon means beyond its objects.
func (c Checked) WarnOfReach(u *ui.UI) error {
	reach, err := c.Addon.Reach()
	if err != nil {
		return err
	}
	if len(reach.Runs) > 0 {
		u.Warn("once enabled, %s runs these units and programs on the node as root: %s", c.Addon.Name, strings.Join(reach.Runs, ", "))
	}
	if len(reach.Writes) > 0 {
		u.Warn("once enabled, %s writes these files on the node: %s", c.Addon.Name, strings.Join(reach.Writes, ", "))
	}
	if c.Addon.Default {
		u.Warn("%s is on by default, so the next start of any profile enables it", c.Addon.Name)
	} else if c.Addon.DefaultForNew {
		u.Warn("%s is on by default in every new cluster", c.Addon.Name)
	}
	return nil
}
