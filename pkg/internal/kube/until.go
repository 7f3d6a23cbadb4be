package kube

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// Until lists and then watches the objects that opts selects, and calls done
// with all of them, sorted by namespace and name, after every change. It returns
// when done reports true or fails, or when ctx ends. A lost watch starts over
// from a new list. T is an API type such as corev1.Pod, or unstructured.Unstructured.
func Until[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, opts metav1.ListOptions, done func(all []*T) (bool, error)) error {
	var (
		keys []string
		all  []*T
	)
	return Follow(ctx, c, resource, namespace, opts, func(changes []Change[T], listed bool) (bool, error) {
		if listed {
			keys, all = nil, nil
		}
		for _, change := range changes {
			switch i, found := slices.BinarySearch(keys, change.Key); {
			case found && change.Deleted:
				keys, all = slices.Delete(keys, i, i+1), slices.Delete(all, i, i+1)
			case found:
				all[i] = change.Object
			case !change.Deleted:
				keys, all = slices.Insert(keys, i, change.Key), slices.Insert(all, i, change.Object)
			}
		}
		return done(slices.Clone(all))
	})
}

// Change is an object's new state, or its last one if it is deleted.
type Change[T any] struct {
	// Key is NAMESPACE/NAME.
	Key     string
	Object  *T
	Deleted bool
}

// Follow is Until for a caller that keeps the objects itself, so that a change
// costs the same however many there are. With listed, the changes are all the objects that exist.
func Follow[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, opts metav1.ListOptions, done func(changes []Change[T], listed bool) (bool, error)) error {
	f := follower[T]{source: c.Dynamic.Resource(resource).Namespace(namespace), opts: opts, done: done}
	return Retry(ctx, f.follow)
}

var errWatchEnded = errors.New("the watch ended")

type follower[T any] struct {
	source dynamic.ResourceInterface
	opts   metav1.ListOptions
	done   func([]Change[T], bool) (bool, error)
}

// follow returns what done has decided, or why it has to start over.
func (f *follower[T]) follow(ctx context.Context) error {
	list, err := f.source.List(ctx, f.opts)
	if err != nil {
		return err
	}
	changes := make([]Change[T], len(list.Items))
	for i := range list.Items {
		if changes[i], err = changeOf[T](&list.Items[i], false); err != nil {
			return err
		}
	}
	if decided, err := f.decide(changes, true); decided {
		return err
	}
	opts := f.opts
	opts.ResourceVersion = list.GetResourceVersion()
	w, err := f.source.Watch(ctx, opts)
	if err != nil {
		return err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			break
		}
		if event.Type == watch.Bookmark {
			continue
		}
		change, err := changeOf[T](object, event.Type == watch.Deleted)
		if err != nil {
			return err
		}
		if decided, err := f.decide([]Change[T]{change}, false); decided {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errWatchEnded
}

func changeOf[T any](object *unstructured.Unstructured, deleted bool) (Change[T], error) {
	typed, ok := any(object).(*T)
	if !ok {
		typed = new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
			return Change[T]{}, Permanent(err)
		}
	}
	return Change[T]{Key: object.GetNamespace() + "/" + object.GetName(), Object: typed, Deleted: deleted}, nil
}

func (f *follower[T]) decide(changes []Change[T], listed bool) (decided bool, err error) {
	finished, err := f.done(changes, listed)
	if err != nil {
		return true, Permanent(err)
	}
	return finished, nil
}

// Retry calls try until it succeeds, for the few things that announce no event,
// such as a server starting to listen. The pause is a fiftieth of the time spent
// so far, so it adds little to a short wait and little load to a long one. When
// ctx ends, the error is a *Timeout with the last cause. An error from Permanent ends it at once.
func Retry(ctx context.Context, try func(context.Context) error) error {
	const shortest, longest = 20 * time.Millisecond, time.Second
	start := time.Now()
	var last error
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[permanent](err); ok {
			return final.cause
		}
		if ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return &Timeout{Ended: ctx.Err(), Last: last}
		case <-time.After(min(max(time.Since(start)/50, shortest), longest)):
		}
	}
}

// Permanent makes Retry give up and return err.
func Permanent(err error) error { return permanent{err} }

type permanent struct{ cause error }

func (p permanent) Error() string { return p.cause.Error() }

// Timeout is a wait that its context ended. errors.Is sees both causes.
type Timeout struct {
	Ended error
	// Last is the last failure before the end, if there was one.
	Last error
}

func (t *Timeout) Error() string {
	if t.Last == nil {
		return t.Ended.Error()
	}
	return t.Last.Error()
}

func (t *Timeout) Unwrap() []error {
	if t.Last == nil {
		return []error{t.Ended}
	}
	return []error{t.Ended, t.Last}
}
