package apply

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

var (
	dryRun      = []string{metav1.DryRunAll}
	storagePath = []string{"spec", "resources", "requests", "storage"}
)

// replaceable reports whether an object that cannot be updated could be made
// anew without loss. The server validates a new object before it looks for the
// old one, so a trial that says "already exists" has passed.
func (s *Set) replaceable(ctx context.Context, m *member) bool {
	if m.live == nil || MayHoldData(m.live) {
		return false
	}
	_, err := s.client.at(m.Ref).Create(ctx, m.want, metav1.CreateOptions{DryRun: dryRun})
	return apierrors.IsAlreadyExists(err)
}

// makeWay deletes an object whose change is to an immutable field.
func (s *Set) makeWay(ctx context.Context, m *member) error {
	data, err := s.shield(ctx, m.Ref)
	if err != nil {
		return err
	}
	s.client.ui.Info("Recreating %s, because the change is to an immutable field.", m.Ref)
	s.reportKept(data...)
	templates := claimTemplates(m.want)
	for _, claim := range data {
		if prefix, _ := splitOrdinal(claim.Name); claim.groupKind() == kindClaim && templates[prefix] != nil {
			s.grow(ctx, claim, text(templates[prefix], storagePath...))
		}
	}
	return s.deleteOne(ctx, m.Ref, m.live)
}

// grow gives a claim its template's larger size, which Kubernetes would give only to new claims.
func (s *Set) grow(ctx context.Context, claim Ref, size string) {
	wanted, _ := resource.ParseQuantity(size)
	err := s.edit(ctx, claim, func(live *Object) bool {
		has, _ := resource.ParseQuantity(text(live.Object, storagePath...))
		return wanted.Cmp(has) > 0 && unstructured.SetNestedField(live.Object, size, storagePath...) == nil
	})
	if err != nil {
		s.client.ui.Warn("%s cannot grow to %s: %v", claim, size, err)
	}
}

// immutable asks the server which of the members it would refuse to update, and yet take anew. It changes nothing.
func (s *Set) immutable(ctx context.Context, members []*member, manager string) ([]*member, error) {
	found := make([]*member, len(members))
	g, ctx := group(ctx)
	for i, m := range members {
		if m.live == nil || MayHoldData(m.live) {
			continue
		}
		g.Go(func() error {
			_, err := s.client.at(m.Ref).Apply(ctx, m.Name, s.body(m), metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRun})
			if apierrors.IsInvalid(err) && s.replaceable(ctx, m) {
				found[i] = m
			}
			if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
				return nil // Any other refusal is for the real request to report.
			}
			return err
		})
	}
	err := g.Wait()
	return slices.DeleteFunc(found, func(m *member) bool { return m == nil }), err
}

// Recreate makes anew, under another program's name, those of its objects that it
// cannot update. It reports whether there were any. Shield must have come first.
func (s *Set) Recreate(ctx context.Context, objects []*Object, manager string) (bool, error) {
	members, err := s.findAll(ctx, objects)
	if err == nil {
		members, err = s.immutable(ctx, members, manager)
	}
	if err != nil {
		return false, err
	}
	for _, m := range members {
		if err := s.makeWay(ctx, m); err != nil {
			return false, err
		}
		_, err := s.client.at(m.Ref).Apply(ctx, m.Name, m.want, metav1.ApplyOptions{FieldManager: manager, Force: true})
		if err == nil {
			err = s.carryOver(ctx, m.Ref)
		}
		if err != nil {
			return false, fault.AddonFailed.Wrap(err, "cannot apply %s", m.Ref)
		}
	}
	return len(members) > 0, nil
}

// Recreation is an object that a change would delete and make anew.
type Recreation struct {
	Ref
	// Kept is the data that depends on it, and would stay.
	Kept []Ref
}

// Recreations is the dry run of Apply, for the stamped objects, and of Recreate, for those of another program.
func (s *Set) Recreations(ctx context.Context, stamped, foreign []*Object, manager string) ([]Recreation, error) {
	own, err := s.findAll(ctx, stamped)
	if err != nil {
		return nil, err
	}
	others, err := s.findAll(ctx, foreign)
	if err != nil {
		return nil, err
	}
	own = slices.DeleteFunc(own, func(m *member) bool { return m.live == nil || ownerOf(m.live) != s.addon })
	restarted := slices.DeleteFunc(slices.Clone(own), func(m *member) bool { return !m.needsRestart() })
	own = slices.DeleteFunc(own, func(m *member) bool { return m.needsRestart() || m.unchanged(digestAnnotation) })
	if own, err = s.immutable(ctx, own, applyOptions.FieldManager); err != nil {
		return nil, err
	}
	if others, err = s.immutable(ctx, others, manager); err != nil {
		return nil, err
	}
	holdings, err := s.holdings(ctx, foreign)
	under := byAncestor(holdings)
	var all []Recreation
	for _, m := range slices.Concat(others, own, restarted) {
		all = append(all, Recreation{Ref: m.Ref, Kept: under[m.identity()]})
	}
	return all, err
}
