package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxListedEdits is how many of each addon's edits `addons list` shows.
const maxListedEdits = 5

// addonEdits masks what looks like a secret in the key of a list's item. Edits hold no values.
func (a *app) addonEdits(ctx context.Context, p *profile.Profile, names ...string) addons.Edited {
	edited := addons.Edits(ctx, a.target(), p, names...)
	for _, edits := range edited.ByAddon {
		for i, e := range edits {
			edits[i].Field = redact.Text(e.Field)
		}
	}
	return edited
}

func stateCell(state manager.State, edits []apply.Edit) string {
	if len(edits) > 0 {
		return string(state) + " (edited)"
	}
	return string(state)
}

// showEdits prints a table of at most that many edits of each addon, if there are any.
func (a *app) showEdits(edited addons.Edited, most int) {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(edited.ByAddon)) {
		for i, e := range edited.ByAddon[name] {
			if i == most {
				rows = append(rows, []string{name, i18n.T("%d more", len(edited.ByAddon[name])-i), "-", "-"})
				break
			}
			rows = append(rows, []string{name, e.Object, oneLine(e.Field), oneLine(cmp.Or(e.By, "-"))})
		}
	}
	if len(rows) > 0 {
		_, _ = fmt.Fprintln(a.stdout)
		a.ui.Table([]string{i18n.T("EDITED"), i18n.T("OBJECT"), i18n.T("FIELD"), i18n.T("BY")}, rows)
	}
	if edited.Paused {
		a.ui.Info("The cluster is paused, so an edit that was made since it was last asked is not shown.")
	}
}

func (a *app) takeOverRelease(ctx context.Context, name string, args []string, opts source.Options) error {
	from := ""
	if len(args) > 0 {
		from = args[0]
	} else if opts.Repo+opts.Version != "" {
		return fault.Usage.New("--repo and --version need the chart's name").Next("Say where the chart is, as in: dozekube addons add SOURCE --release %s", name)
	}
	if cmp.Or(opts.Name, name) != name {
		return fault.Usage.New("%s and %s cannot be used together", "--name", "--release")
	}
	if err := addons.TakeOver(ctx, a.target(), name, from, a.sourceOptions(opts)); err != nil {
		return err
	}
	a.ui.Success("The release %s is now an addon, and is enabled.", name)
	return nil
}
