package addons

import (
	"context"
	"errors"
	"maps"
	"syscall"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// A list of addons must not hang on a cluster that does.
const (
	// promptAnswer is how long an API may take before its node is asked whether it is paused.
	promptAnswer = 200 * time.Millisecond
	reachTime    = 3 * time.Second
	editsTime    = 30 * time.Second
)

// Edited is how the user has edited addons.
type Edited struct {
	ByAddon map[string][]apply.Edit
	// Paused says that the cluster was not asked, as it sleeps or is paused by hand.
	Paused bool
}

// Edits looks at those of the named addons that are on. It never wakes a cluster: of one that does not answer, it gives what was last seen.
func Edits(ctx context.Context, t operation.Target, p *profile.Profile, names ...string) Edited {
	t.Passphrase = nil
	o := operation.Open(t.Env, p, nil)
	defer o.Close()
	return lookAndRemember(ctx, o, names)
}

// NoteEdits comes before a cluster stops, after which it cannot be asked.
func NoteEdits(ctx context.Context, o *operation.Operation) {
	ctx, cancel := context.WithTimeout(ctx, reachTime)
	defer cancel()
	lookAndRemember(ctx, o, o.Catalog.Names())
}

func lookAndRemember(ctx context.Context, o *operation.Operation, names []string) Edited {
	edits, paused := look(ctx, o, names)
	_ = manager.New(o.Session, o.Catalog, nil).RememberEdits(edits) // The next start looks again.
	return Edited{edits, paused}
}

func look(ctx context.Context, o *operation.Operation, names []string) (edits map[string][]apply.Edit, paused bool) {
	m, edits := manager.New(o.Session, o.Catalog, nil), map[string][]apply.Edit{}
	var on []*addon.Addon
	for _, name := range names {
		a, err := o.Catalog.Get(name)
		if err != nil || !a.Enabled(o.Profile) {
			continue
		}
		// A command that is changing an addon has yet to record what it applies.
		if edits[name] = m.KnownEdits(name); !o.Profile.Addons[name].Unfinished {
			on = append(on, a)
		}
	}
	if len(on) == 0 || len(o.Nodes) == 0 {
		return edits, false
	}
	if state := apiState(ctx, o); state != status.Running {
		return edits, state == status.Paused
	}
	limited, cancel := context.WithTimeout(ctx, editsTime)
	defer cancel()
	found, err := m.Edits(limited, on)
	if err != nil && ctx.Err() == nil {
		o.UI.Warn("some edits may not be shown: %v", err)
	}
	maps.Copy(edits, found)
	return edits, false
}

// apiState spares the connection to the node where it can: an API that cannot sleep is simply called.
func apiState(ctx context.Context, o *operation.Operation) status.ProgramState {
	k, err := o.Kube()
	if err != nil {
		return status.Stopped // It has never started.
	}
	if sleeper, _ := o.Catalog.Get(sleepstate.Addon); sleeper != nil && !sleeper.Enabled(o.Profile) && o.Profile.Driver.Can().RouteToAPI {
		prompt, cancel := context.WithTimeout(ctx, promptAnswer)
		defer cancel()
		if _, err := k.Get(prompt, "/version"); err == nil {
			return status.Running
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			return status.Stopped
		}
	}
	ctx, cancel := context.WithTimeout(ctx, reachTime)
	defer cancel()
	return status.API(ctx, o.Session)
}
