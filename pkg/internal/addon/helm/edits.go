package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// Helm takes back every field of a revision's manifest. So the fields that others have changed are left out
// of it while Helm runs, and filled in afterwards: a deleted object is put back from it, and edits are told by it.

// completeTime bounds the filling in, which even an interrupted command does.
const completeTime = 10 * time.Second

// Render returns the objects that an upgrade would apply. Unlike with Template, the chart sees the cluster.
func (c *Cluster) Render(ctx context.Context, r Release, stamp Stamp) ([]*Object, error) {
	out, err := c.output(ctx, r.Name, r.Namespace, func(dir folder) (call, error) {
		return r.call(dir, "template", "--dry-run=server", "--is-upgrade", "--no-hooks", "--disable-openapi-validation")
	})
	if err != nil {
		return nil, err
	}
	documents, err := decode(out)
	return stamp.Preview(flatten(documents)), err
}

// Complete fills in what was left out of the revisions that follow the one with this number, from other renderings of the objects.
func (c *Cluster) Complete(ctx context.Context, after *Revision, omissions []apply.Omission, from []*Object) error {
	if len(omissions) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), completeTime)
	defer cancel()
	histories, err := c.Histories(ctx, after.Name)
	for _, r := range histories[after.Namespace] {
		if r.Number > after.Number {
			err = cmp.Or(err, c.editManifest(ctx, r, func(objects []*Object) { apply.Fill(objects, omissions, from) }))
		}
	}
	return err
}

func (c *Cluster) editManifest(ctx context.Context, r *Revision, edit func([]*Object)) error {
	s, err := r.read()
	if err != nil {
		return err
	}
	documents, err := decode([]byte(s.Manifest))
	if err != nil {
		return err
	}
	inNamespace(flatten(documents), r.Namespace, edit)
	manifest, err := encode(documents)
	if err != nil {
		return err
	}
	return c.rewrite(ctx, r, "", func(record map[string]any) { record["manifest"] = string(manifest) })
}

// inNamespace gives the objects that name no namespace one, for the length of edit.
func inNamespace(objects []*Object, namespace string, edit func([]*Object)) {
	named := make([]string, len(objects))
	for i, o := range objects {
		named[i] = o.GetNamespace()
		o.SetNamespace(cmp.Or(named[i], namespace))
	}
	edit(objects)
	for i, o := range objects {
		o.SetNamespace(named[i])
	}
}

// Adopt makes a release of the user's that of the addon with its name. It touches none of its objects.
func (c *Cluster) Adopt(ctx context.Context, h History) error {
	for _, r := range h {
		if err := c.patch(ctx, r, map[string]any{"metadata": map[string]any{"labels": map[string]string{layout.AddonLabel: r.Name}}}); err != nil {
			return err
		}
		r.Owned = true
	}
	return nil
}

func (c *Cluster) patch(ctx context.Context, r *Revision, fields map[string]any) error {
	patch, err := json.Marshal(fields)
	if err == nil {
		_, err = c.kube.Dynamic.Resource(kube.Secrets).Namespace(r.Namespace).Patch(ctx, r.secret.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	}
	if err != nil {
		return fault.AddonFailed.Wrap(err, "cannot apply %s", "Secret "+r.Namespace+"/"+r.secret.Name)
	}
	return nil
}
