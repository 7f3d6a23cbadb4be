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
	if err := Retry(ctx, f.follow); err != nil {
		return err
	}
	return f.verdict
}

var errWatchEnded = errors.New("the watch ended")

type follower[T any] struct {
	source  dynamic.ResourceInterface
	opts    metav1.ListOptions
	done    func([]*T) (bool, error)
	objects map[string]*T
	verdict error
}

// follow returns nil once there is a verdict, and otherwise why it has to start over.
func (f *follower[T]) follow(ctx context.Context) error {
	list, err := f.source.List(ctx, f.opts)
	if err != nil {
		return err
	}
	f.objects = map[string]*T{}
	for i := range list.Items {
		f.record(&list.Items[i], false)
	}
	if f.decided() {
		return nil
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
		f.record(object, event.Type == watch.Deleted)
		if f.decided() {
			return nil
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errWatchEnded
}

func (f *follower[T]) record(object *unstructured.Unstructured, deleted bool) {
	key := object.GetNamespace() + "/" + object.GetName()
	if deleted {
		delete(f.objects, key)
		return
	}
	typed, ok := any(object).(*T)
	if !ok {
		typed = new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
			f.verdict = err
		}
	}
	f.objects[key] = typed
}

func (f *follower[T]) decided() bool {
	if f.verdict != nil {
		return true
	}
	all := make([]*T, 0, len(f.objects))
	for _, key := range slices.Sorted(maps.Keys(f.objects)) {
		all = append(all, f.objects[key])
	}
	finished, err := f.done(all)
	f.verdict = err
	return finished || err != nil
}

// Retry calls try until it succeeds, for the few things that announce no event,
// such as a server starting to listen. The pause is a fiftieth of the time spent
// so far, so it adds little to a short wait and little load to a long one. When
// ctx ends, the error is a *Timeout with the last cause.
func Retry(ctx context.Context, try func(context.Context) error) error {
	const shortest, longest = 20 * time.Millisecond, time.Second
	start := time.Now()
	var last error
	for {
		err := try(ctx)
		if err == nil {
			return nil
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
