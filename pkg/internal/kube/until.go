package kube

import (
	"context"
	"errors"
	"maps"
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
	f := follower[T]{source: c.Dynamic.Resource(resource).Namespace(namespace), opts: opts, done: done}
	return Retry(ctx, f.follow)
}

var errWatchEnded = errors.New("the watch ended")

type follower[T any] struct {
	source  dynamic.ResourceInterface
	opts    metav1.ListOptions
	done    func([]*T) (bool, error)
	objects map[string]*T
}

// follow returns what done has decided, or why it has to start over.
func (f *follower[T]) follow(ctx context.Context) error {
	list, err := f.source.List(ctx, f.opts)
	if err != nil {
		return err
	}
	f.objects = map[string]*T{}
	for i := range list.Items {
		if err := f.record(&list.Items[i], false); err != nil {
			return err
		}
	}
	if decided, err := f.decide(); decided {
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
		if err := f.record(object, event.Type == watch.Deleted); err != nil {
			return err
		}
		if decided, err := f.decide(); decided {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errWatchEnded
}

func (f *follower[T]) record(object *unstructured.Unstructured, deleted bool) error {
	key := object.GetNamespace() + "/" + object.GetName()
	if deleted {
		delete(f.objects, key)
		return nil
	}
	typed, ok := any(object).(*T)
	if !ok {
		typed = new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
			return Permanent(err)
		}
	}
	f.objects[key] = typed
	return nil
}

func (f *follower[T]) decide() (decided bool, err error) {
	all := make([]*T, 0, len(f.objects))
	for _, key := range slices.Sorted(maps.Keys(f.objects)) {
		all = append(all, f.objects[key])
	}
	finished, err := f.done(all)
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
