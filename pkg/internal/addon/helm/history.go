package helm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// digestLabel on a revision holds Change.Digest.
const digestLabel = "dozekube.io/digest"

// notReady starts the description of a revision that Helm applied, and whose objects did not come up.
const notReady = "Applied, but "

// Status is Helm's word for how a revision stands.
type Status string

// The statuses that call for different steps.
const (
	Deployed     Status = "deployed"
	Failed       Status = "failed"
	Uninstalling Status = "uninstalling"
	Uninstalled  Status = "uninstalled"
)

// Pending reports whether a Helm is at work on the revision, or was killed at it. Helm then refuses the release.
func (s Status) Pending() bool { return strings.HasPrefix(string(s), "pending-") }

// Revision is one of the Secrets in which Helm stores a release.
type Revision struct {
	Name, Namespace string
	Number          int
	Status          Status
	// Owned is set if the release was installed as an addon.
	Owned  bool
	Digest string

	secret *corev1.Secret
	// contents is nil until they have been decoded.
	contents *Contents
}

// History holds the revisions of one release that have not been superseded, oldest first. It is never empty.
type History []*Revision

// Last is the newest revision.
func (h History) Last() *Revision { return h[len(h)-1] }

// Deployed returns the revision that is in effect, or nil.
func (h History) Deployed() *Revision {
	for _, r := range slices.Backward(h) {
		if r.Status == Deployed {
			return r
		}
	}
	return nil
}

// WasInstalled reports whether a revision got through the chart's install hooks. h may be nil.
func (h History) WasInstalled() bool {
	return len(h) > 0 && h.Last().Status != Uninstalled && slices.ContainsFunc(h, func(r *Revision) bool {
		stored, err := r.read()
		return r.Status == Deployed || err == nil && strings.HasPrefix(stored.Info.Description, notReady)
	})
}

// Histories returns the releases with this name, by namespace.
func (c *Cluster) Histories(ctx context.Context, name string) (map[string]History, error) {
	all, err := c.revisions(ctx, "name="+name)
	histories := map[string]History{}
	for _, r := range all {
		histories[r.Namespace] = append(histories[r.Namespace], r)
	}
	return histories, err
}

// Addons names the addons that have a release.
func (c *Cluster) Addons(ctx context.Context) (names []string, err error) {
	all, err := c.revisions(ctx, layout.AddonLabel)
	for _, r := range all {
		if r.Owned {
			names = append(names, r.Name)
		}
	}
	return names, err
}

func (c *Cluster) revisions(ctx context.Context, selector string) (all []*Revision, err error) {
	options := metav1.ListOptions{LabelSelector: "owner=helm,status!=superseded," + selector}
	err = kube.Until(ctx, c.kube, kube.Secrets, "", options, func(secrets []*corev1.Secret) (bool, error) {
		for _, s := range secrets {
			r := &Revision{Name: s.Labels["name"], Namespace: s.Namespace, Status: Status(s.Labels["status"]), Digest: s.Labels[digestLabel], secret: s}
			r.Number, _ = strconv.Atoi(s.Labels["version"])
			r.Owned = s.Labels[layout.AddonLabel] == r.Name
			all = append(all, r)
		}
		return true, nil
	})
	slices.SortFunc(all, func(a, b *Revision) int { return cmp.Compare(a.Number, b.Number) })
	return all, err
}

// stored is the part of a revision's JSON that is read here.
type stored struct {
	Info     struct{ Description string }
	Manifest string
	Hooks    []struct {
		Manifest       string
		DeletePolicies []string `json:"delete_policies"`
	}
	Chart struct {
		Files []struct {
			Name string
			Data []byte
		}
	}
}

func (r *Revision) read() (s stored, err error) {
	err = r.unmarshal(&s)
	return s, err
}

func (r *Revision) unmarshal(into any) error {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(r.secret.Data["release"])))
	if err == nil {
		decoder := json.NewDecoder(unzipped)
		decoder.UseNumber()
		err = decoder.Decode(into)
	}
	if err != nil {
		return fault.AddonFailed.Wrap(err, "%s is damaged", "Secret "+r.Namespace+"/"+r.secret.Name).
			Next("Delete it, then enable the addon again to rebuild it.")
	}
	return nil
}

// Contents are a revision's objects. Each has a namespace, which means nothing for a kind that has none.
type Contents struct {
	// Objects are as Helm applied them.
	Objects []*Object
	// Hooks leaves out tests.
	Hooks []*Object

	description string
}

// Contents decodes the revision. The caller must not change the objects.
func (r *Revision) Contents() (Contents, error) {
	if r.contents != nil {
		return *r.contents, nil
	}
	s, err := r.read()
	if err != nil {
		return Contents{}, err
	}
	objects := func(manifest []byte) []*Object {
		documents, failure := decode(manifest)
		err = cmp.Or(err, failure)
		all := slices.DeleteFunc(flatten(documents), isTest)
		for _, o := range all {
			o.SetNamespace(cmp.Or(o.GetNamespace(), r.Namespace))
		}
		return all
	}
	c := Contents{Objects: objects([]byte(s.Manifest)), description: s.Info.Description}
	for _, o := range c.Objects {
		setMetadata(o, "labels", "app.kubernetes.io/managed-by", "Helm")
		setMetadata(o, "annotations", "meta.helm.sh/release-name", r.Name)
		setMetadata(o, "annotations", "meta.helm.sh/release-namespace", r.Namespace)
	}
	for _, hook := range s.Hooks {
		c.Hooks = append(c.Hooks, objects([]byte(hook.Manifest))...)
	}
	if err == nil {
		r.contents = &c
	}
	return c, err
}

// Objects are those of all the revisions, hooks included. A revision that is damaged has none, and Helm cannot read it either.
func (h History) Objects() (all []*Object) {
	for _, r := range h {
		c, _ := r.Contents()
		all = append(append(all, c.Objects...), c.Hooks...)
	}
	return all
}

// CRDs are those in the chart's crds folder, which Helm never deletes. A revision does not store subcharts.
func (r *Revision) CRDs() []*Object {
	s, _ := r.read() // Contents reports the damage.
	files := map[string][]byte{}
	for _, f := range s.Chart.Files {
		files[f.Name] = f.Data
	}
	return CRDs(files)
}

// Fail records why a revision did not work, which also frees a release that is stuck in pending.
func (c *Cluster) Fail(ctx context.Context, r *Revision, reason string) error {
	if r.Status == Deployed {
		reason = notReady + reason
	}
	return c.rewrite(ctx, r, Failed, func(record map[string]any) {
		if info, ok := record["info"].(map[string]any); ok {
			info["status"], info["description"] = Failed, reason
		}
	})
}

// protect marks what may hold the user's data in the record that an uninstall or a
// rollback goes by. The user's own `helm upgrade` leaves a revision without the marks.
func (c *Cluster) protect(ctx context.Context, r *Revision) error {
	s, err := r.read()
	if err != nil {
		return err
	}
	documents, err := decode([]byte(s.Manifest))
	if err != nil {
		return err
	}
	// Helm does not look for the annotation inside a List.
	objects := flatten(documents)
	changed := protect(objects) || !slices.Equal(objects, documents)
	var exposedHooks []int
	for i, hook := range s.Hooks {
		documents, err := decode([]byte(hook.Manifest))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(flatten(documents), apply.MayHoldData) && !slices.Equal(hook.DeletePolicies, []string{hookPolicyNever}) {
			exposedHooks = append(exposedHooks, i)
		}
	}
	if !changed && len(exposedHooks) == 0 {
		return nil
	}
	manifest, err := encode(objects)
	if err != nil {
		return err
	}
	return c.rewrite(ctx, r, "", func(record map[string]any) {
		record["manifest"] = string(manifest)
		hooks := mapsAt(record, "hooks")
		for _, i := range exposedHooks {
			hooks[i]["delete_policies"] = []string{hookPolicyNever}
		}
	})
}

// rewrite changes a record in place. Helm has no command for that. An empty status leaves the one that it has.
func (c *Cluster) rewrite(ctx context.Context, r *Revision, status Status, edit func(record map[string]any)) error {
	record := map[string]any{}
	if err := r.unmarshal(&record); err != nil {
		return err
	}
	edit(record)
	var data bytes.Buffer
	encoded := base64.NewEncoder(base64.StdEncoding, &data)
	zipped := gzip.NewWriter(encoded)
	if err := errors.Join(json.NewEncoder(zipped).Encode(record), zipped.Close(), encoded.Close()); err != nil {
		return err
	}
	patch := map[string]any{"data": map[string][]byte{"release": data.Bytes()}}
	if status != "" {
		patch["metadata"] = map[string]any{"labels": map[string]Status{"status": status}}
	}
	if err := c.patch(ctx, r, patch); err != nil {
		return err
	}
	r.Status, r.contents, r.secret.Data["release"] = cmp.Or(status, r.Status), nil, data.Bytes()
	return nil
}
