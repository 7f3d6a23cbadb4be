package apply

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// parallelism bounds one addon's requests in flight, well under the server's own limit.
const parallelism = 16

var applyOptions = metav1.ApplyOptions{FieldManager: "dozekube", Force: true}

// Set is one addon's objects in a cluster.
type Set struct {
	// Starting says that the whole cluster is coming up, and other addons with this one.
	Starting bool
	// Kept are the changes of others that applying leaves in place.
	Kept *Survey

	client *Client
	addon  string
	// progress hears, in the user's language, what is being waited for.
	progress func(string)
	// members are the objects of the last Apply.
	members []*member
	// taken are those of its objects from which the user has removed its label. They are left alone.
	taken []*member
	// dropped are objects of earlier renderings that may still exist.
	dropped []entry
	hooks   ownWebhooks
	shields shields
}

type member struct {
	Ref
	want *Object
	// live is nil while the object does not exist.
	live *Object
	// completed is set for a Job that deletes itself and has completed as it is now rendered.
	completed bool
}

func (m *member) digest() string {
	return text(m.want.Object, "metadata", "annotations", digestAnnotation)
}

// Set returns an addon's objects. progress may be called from several goroutines.
func (c *Client) Set(addon string, progress func(string)) *Set {
	return &Set{client: c, addon: addon, progress: progress}
}

// Apply is Claim and then Put.
func (s *Set) Apply(ctx context.Context, want []*Object, repair bool) error {
	if err := s.Claim(ctx, want); err != nil {
		return err
	}
	return s.Put(ctx, repair)
}

// Claim makes the given stamped objects the set's. It changes nothing, and fails if one of them belongs to somebody else.
func (s *Set) Claim(ctx context.Context, want []*Object) error {
	var before []entry
	defined := definedAmong(want)
	s.members = make([]*member, len(want))
	g, gctx := group(ctx)
	g.Go(func() (err error) {
		before, err = s.client.inventory(gctx, s.addon)
		return err
	})
	for i, o := range want {
		g.Go(func() (err error) {
			s.members[i], err = s.claim(gctx, o, defined)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	s.members = slices.DeleteFunc(s.members, func(m *member) bool { return m == nil })

	listed := make(map[identity]bool, len(before))
	for _, e := range before {
		listed[e.identity()] = true
	}
	for _, m := range s.members {
		if m.live != nil && ownerOf(m.live) == "" && !listed[m.identity()] {
			return fault.AddonFailed.New("%s exists already and does not belong to the addon", m.Ref).
				Next("Delete or rename it, then run the command again.")
		}
	}
	s.compare(before)
	return nil
}

// Put makes the cluster hold the claimed objects, and then prunes those that the addon had before and has
// no longer. Unless repair is set, an object whose rendering has not changed is left as it is.
func (s *Set) Put(ctx context.Context, repair bool) error {
	s.members = slices.DeleteFunc(s.members, func(m *member) bool {
		taken := s.Kept.of(m.Ref).isTaken()
		if taken {
			s.taken = append(s.taken, m)
		}
		return taken
	})
	if err := s.record(ctx); err != nil {
		return err
	}
	for current := range stageCount {
		if err := s.applyStage(ctx, current, repair); err != nil {
			return err
		}
	}
	left, err := s.delete(ctx, s.dropped, stageCustom, stageDefinitions)
	if err != nil {
		return err
	}
	s.dropped = left
	return s.record(ctx)
}

// compare finds what the addon has dropped, and which of its Jobs have had their run.
func (s *Set) compare(before []entry) {
	members := make(map[identity]*member, len(s.members))
	for _, m := range s.members {
		members[m.identity()] = m
	}
	s.dropped = nil
	for _, e := range before {
		if m := members[e.identity()]; m == nil {
			s.dropped = append(s.dropped, entry{Ref: e.Ref})
		} else {
			m.completed = e.Completed != "" && e.Completed == m.digest()
		}
	}
}

func (s *Set) applyStage(ctx context.Context, current stage, repair bool) error {
	if current == stageHooks && s.hooks.opened.Load() {
		repair = true
	}
	var due []*member
	for _, m := range s.members {
		if stageOf(m.groupKind()) == current && !m.completed && (repair || !m.unchanged(digestAnnotation)) {
			due = append(due, m)
		}
	}
	putAll := func(ctx context.Context) error {
		g, ctx := group(ctx)
		for _, m := range due {
			g.Go(func() error { return s.put(ctx, m) })
		}
		return g.Wait()
	}
	switch {
	case current == stageHooks:
		s.awaitPodsBefore(ctx, due)
		s.hooks.applied.Store(true)
	case current == stageCustom && len(due) > 0 && slices.ContainsFunc(s.members, (*member).isWebhook):
		return s.unlessWorkloadsFail(ctx, putAll)
	}
	return putAll(ctx)
}

func group(ctx context.Context) (*errgroup.Group, context.Context) {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelism)
	return g, ctx
}

func (m *member) unchanged(annotation string) bool {
	return m.live != nil && m.live.GetAnnotations()[annotation] == m.want.GetAnnotations()[annotation]
}

// claim checks that no other addon has the object. It returns nil for somebody
// else's namespace, which the addon uses without owning it.
func (s *Set) claim(ctx context.Context, o *Object, defined definitions) (*member, error) {
	ref, err := s.client.locate(ctx, o, defined)
	if err != nil {
		return nil, err
	}
	m := &member{Ref: ref, want: o.DeepCopy()}
	m.want.SetNamespace(ref.Namespace)
	if m.isWebhook() {
		spellOutFailurePolicy(m.want)
	}
	if ref.groupKind() == kindNamespace && systemNamespace(ref.Name) {
		return nil, nil
	}
	if m.live, err = s.client.get(ctx, ref); err != nil || m.live == nil {
		return m, err
	}
	if m.live.GetDeletionTimestamp() != nil {
		err, m.live = s.awaitGone(ctx, ref, m.live), nil
		return m, err
	}
	switch owner := ownerOf(m.live); {
	case owner == s.addon:
		return m, nil
	case ref.groupKind() == kindNamespace:
		return nil, nil
	case owner != "":
		return nil, fault.AddonConflict.New("%s belongs to addon %s", ref, owner).Next("First run: dozekube addons disable %s", owner)
	}
	return m, nil
}

func systemNamespace(name string) bool {
	return slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}, name)
}

// put applies one object, and makes it anew if the change is to a field that is immutable.
func (s *Set) put(ctx context.Context, m *member) error {
	if m.groupKind() == kindDaemonSet {
		if err := s.awaitNodes(ctx); err != nil {
			return err
		}
	}
	if err := s.shieldBeforeUpdate(ctx, m); err != nil {
		return err
	}
	restart := m.needsRestart()
	err := s.send(ctx, m)
	if restart = restart && err == nil; restart || (apierrors.IsInvalid(err) && s.replaceable(ctx, m)) {
		if restart {
			err = s.deleteOne(ctx, m.Ref, m.live)
		} else {
			err = s.makeWay(ctx, m)
		}
		if err != nil {
			return err
		}
		m.live = nil
		if err = s.send(ctx, m); err == nil {
			err = s.carryOver(ctx, m.Ref)
		}
	}
	if err != nil {
		return fault.AddonFailed.Wrap(err, "cannot apply %s", m.Ref)
	}
	if m.groupKind() != kindCRD {
		return nil
	}
	return s.awaitEstablished(ctx, m.Ref)
}

func (s *Set) awaitEstablished(ctx context.Context, crd Ref) error {
	return s.await(ctx, crd, func(live *Object) string {
		if live == nil {
			return i18n.T("%s is not ready", crd)
		}
		if established, message := condition(live, "Established"); !established {
			return notReady(crd, message)
		}
		return ""
	})
}

// needsRestart is for what no controller starts again: a Job or a bare pod that
// has failed, and a bare pod whose configuration has changed.
func (m *member) needsRestart() bool {
	switch {
	case m.live == nil:
		return false
	case m.groupKind() == kindJob:
		failed, _ := condition(m.live, "Failed")
		return failed
	}
	return m.groupKind() == kindPod && (!m.unchanged(configAnnotation) || text(m.live.Object, "status", "phase") == string(corev1.PodFailed))
}

func (s *Set) send(ctx context.Context, m *member) error {
	return s.write(ctx, m.unchanged(digestAnnotation), func(ctx context.Context) error {
		live, err := s.client.at(m.Ref).Apply(ctx, m.Name, s.body(m), applyOptions)
		switch {
		case err == nil:
			m.live = live
		case apierrors.IsNotFound(err) && (systemNamespace(m.Namespace) || !strings.Contains(err.Error(), "namespaces")):
			return notYet{err} // The namespace or the kind is a moment old.
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), `serviceaccount "default" not found`):
			return notYet{err}
		}
		return err
	})
}

// body is what is applied of a member: all but the fields that others keep.
func (s *Set) body(m *member) *Object {
	if m.live == nil {
		return m.want
	}
	return without(m.want, s.Kept.of(m.Ref).kept(m.want))
}

// awaitNodes waits until the nodes take pods. Before that, a DaemonSet wants no
// pods at all, and so looks ready.
func (s *Set) awaitNodes(ctx context.Context) error {
	var pending string
	err := kube.Until(ctx, s.client.kube, kube.Nodes, "", metav1.ListOptions{}, func(nodes []*corev1.Node) (bool, error) {
		for _, n := range nodes {
			starting := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
			if starting && !s.client.isDown(n.Name) {
				pending = notReady(Ref{Kind: "Node", Name: n.Name}, "")
				s.progress(pending)
				return false, nil
			}
		}
		return len(nodes) > 0, nil
	})
	return stalled(err, pending)
}

// await watches one object, which is nil while it does not exist, until pending has nothing to say.
func (s *Set) await(ctx context.Context, ref Ref, pending func(live *Object) string) error {
	var last string
	err := kube.Until(ctx, s.client.kube, ref.resource(), ref.Namespace, ref.only(), func(all []*Object) (bool, error) {
		var live *Object
		if len(all) > 0 {
			live = all[0]
		}
		last = pending(live)
		return last == "", nil
	})
	return stalled(err, last)
}

// stalled replaces the error of a wait that ran out by what it was waiting for.
func stalled(err error, pending string) error {
	if err == nil || pending == "" {
		return err
	}
	return &Stalled{Pending: pending}
}

// Stalled is a wait that its context ended.
type Stalled struct {
	// Pending says, in the user's language, what had not happened yet.
	Pending string
	// Image is set if the cause is an image that a node cannot get.
	Image string

	// crash is set if the cause is a container that has exited, and log then holds its last lines.
	crash crash
	log   string
}

// Unwrap gives the errors that wrap this one their next step.
func (s *Stalled) Unwrap() error {
	if s.Image == "" {
		return nil
	}
	return fault.AddonFailed.New("%s", s.Pending).Next("Check the image's name, or load it with: dozekube image load %s", s.Image)
}

func (s *Stalled) Error() string { return s.Pending + s.log }

func notReady(ref Ref, detail string) string {
	if detail == "" {
		return i18n.T("%s is not ready", ref)
	}
	return i18n.T("%s is not ready (%s)", ref, detail)
}
