package manager

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// UsersRelease finds the revision in effect of a release that no addon has. Without a namespace, its name must be the only one.
func (m *Manager) UsersRelease(ctx context.Context, name, namespace string) (*helm.Revision, error) {
	if err := m.cluster.ControlPlane().KeepAwake(ctx); err != nil {
		return nil, err
	}
	cluster, err := m.newRun(DefaultTimeout, nil).helm()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	histories, err := cluster.Histories(ctx, name)
	if err != nil {
		return nil, fault.ControlPlane.Wrap(err, "cannot tell which addons are installed")
	}
	maps.DeleteFunc(histories, func(_ string, h helm.History) bool { return h.Last().Status == helm.Uninstalled })
	namespaces := slices.Sorted(maps.Keys(histories))
	for _, h := range histories {
		if h.Last().Owned {
			return nil, fault.AddonConflict.New("the Helm release %s is an addon already", h.Last().Namespace+"/"+name).Next("See it with: dozekube addons show %s", name)
		}
	}
	if namespace == "" && len(namespaces) > 1 {
		return nil, fault.Usage.New("there is a Helm release %s in each of these namespaces: %s", name, strings.Join(namespaces, ", ")).Next("Choose one with --namespace.")
	} else if namespace == "" && len(namespaces) == 1 {
		namespace = namespaces[0]
	}
	switch h := histories[namespace]; {
	case h == nil:
		return nil, fault.BadValue.New("there is no Helm release %s", strings.TrimPrefix(namespace+"/"+name, "/")).Next("See the releases with: helm list -A")
	case h.Last().Status != helm.Deployed:
		return nil, fault.AddonConflict.New("the last revision of the Helm release %s is %s", namespace+"/"+name, h.Last().Status).
			Next("Finish it or roll it back with helm, then run the command again.")
	default:
		return h.Last(), nil
	}
}
