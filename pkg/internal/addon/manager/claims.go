package manager

import (
	"cmp"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// claim is something that only one addon can have: a file on a node, or an object.
type claim struct {
	node, path      string
	kind            schema.GroupKind
	namespace, name string
}

func (r *rendering) claims() (all []claim) {
	for node, set := range r.sets {
		for _, f := range set.Files {
			all = append(all, claim{node: node, path: f.Path})
		}
	}
	for _, o := range r.objects {
		// Addons share namespaces.
		if kind := o.GroupVersionKind().GroupKind(); kind != (schema.GroupKind{Kind: "Namespace"}) {
			all = append(all, claim{kind: kind, namespace: cmp.Or(o.GetNamespace(), metav1.NamespaceDefault), name: o.GetName()})
		}
	}
	return all
}

// checkClaims refuses a change in which two addons want the same file or object,
// or one wants the file of an addon that stays on. An object of such an addon is
// found in the cluster, which spares rendering its manifests.
func (p *Plan) checkClaims(changing []*rendering) error {
	owners := map[claim]string{}
	if len(p.enable) > 0 {
		for _, a := range p.manager.catalog.All() {
			if !a.Enabled(p.after) || slices.Contains(p.up, a.Name) || p.after.Addons[a.Name].Failure != "" {
				continue
			}
			for _, node := range p.after.Nodes {
				files, _ := a.RenderNode(p.after, node) // Old trouble does not block the change.
				for _, f := range files.Files {
					owners[claim{node: node.Name, path: f.Path}] = a.Name
				}
			}
		}
	}
	for _, r := range changing {
		for _, c := range r.claims() {
			switch owner := cmp.Or(owners[c], r.Name); {
			case owner == r.Name:
				owners[c] = owner
			case c.path != "":
				return fault.FileTaken.New("%s on the node belongs to %s", c.path, setPrefix+owner).Next("Enable only one of %s and %s.", owner, r.Name)
			default:
				return fault.AddonConflict.New("%s belongs to addon %s", c.kind.Kind+" "+c.name, owner).Next("Enable only one of %s and %s.", owner, r.Name)
			}
		}
	}
	return nil
}

// claimTable makes addons that want the same thing take turns, so that the later
// one finds it owned. A start meets such addons when their folders were edited.
type claimTable struct {
	mu sync.Mutex
	// taken holds, for each claim, a channel that closes when it is given back.
	taken map[claim]chan struct{}
}

// take waits until it has all the claims at once.
func (t *claimTable) take(claims []claim) (giveBack func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := 0; i < len(claims); i++ {
		if free := t.taken[claims[i]]; free != nil {
			t.mu.Unlock()
			<-free
			t.mu.Lock()
			i = -1
		}
	}
	if t.taken == nil {
		t.taken = map[claim]chan struct{}{}
	}
	free := make(chan struct{})
	for _, c := range claims {
		t.taken[c] = free
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, c := range claims {
			delete(t.taken, c)
		}
		close(free)
	}
}
