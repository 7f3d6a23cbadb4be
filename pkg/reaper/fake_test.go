package reaper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The world's faces: an API server and a runtime, as their clients see them.

var errDown = errors.New("connection refused")

type fakeAPI struct{ w *world }

// named is list, since all the world's pods have one name.
func (f fakeAPI) named(ctx context.Context, _ sandbox) ([]apiPod, error) {
	pods, _, err := f.list(ctx)
	return pods, err
}

func (f fakeAPI) list(ctx context.Context) ([]apiPod, string, error) {
	w := f.w
	w.mu.Lock()
	w.apiCalls++
	down, frozen := w.apiDown, w.apiFrozen
	pods, version := slices.Collect(maps.Values(w.pods)), strconv.Itoa(len(w.history))
	w.mu.Unlock()
	switch {
	case down:
		return nil, "", errDown
	case frozen:
		<-ctx.Done()
		return nil, "", ctx.Err()
	}
	// The world moves on while the answer travels.
	return pods, version, w.delay(ctx)
}

func (f fakeAPI) watch(ctx context.Context, version string, changed func(*apiPod, bool)) error {
	events, err := f.subscribe(version)
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event, open := <-events:
			if !open {
				return nil
			}
			changed(&event.pod, event.deleted)
		}
	}
	return err
}

func (f fakeAPI) subscribe(version string) (events chan podEvent, err error) {
	w := f.w
	w.mu.Lock()
	defer w.mu.Unlock()
	w.apiCalls++
	if w.apiDown {
		return nil, errDown
	}
	w.watcher = make(chan podEvent, 1000)
	w.sent, err = strconv.Atoi(version)
	w.deliver()
	return w.watcher, err
}

type podEvent struct {
	pod     apiPod
	deleted bool
}

type fakeRuntime struct {
	cri.RuntimeServiceClient
	w *world
}

// call runs f in the middle of a round trip.
func (f fakeRuntime) call(ctx context.Context, do func(w *world) error) error {
	w := f.w
	w.locked(func() {
		w.runtimeCalls++
		w.inFlight++
		w.mostInFlight = max(w.mostInFlight, w.inFlight)
	})
	defer w.locked(func() { w.inFlight-- })
	if err := w.delay(ctx); err != nil {
		return err
	}
	err := errDown
	w.locked(func() {
		if !w.runtimeDown {
			err = do(w)
		}
	})
	if errors.Is(err, errHang) {
		<-ctx.Done()
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	return w.delay(ctx)
}

func (f fakeRuntime) ListPodSandbox(ctx context.Context, r *cri.ListPodSandboxRequest, _ ...grpc.CallOption) (*cri.ListPodSandboxResponse, error) {
	list := &cri.ListPodSandboxResponse{}
	return list, f.call(ctx, func(w *world) error {
		for _, id := range slices.Sorted(maps.Keys(w.sandboxes)) {
			s := w.sandboxes[id]
			if uid, ok := r.Filter.GetLabelSelector()[podUIDLabel]; !ok || s.Labels[podUIDLabel] == uid {
				list.Items = append(list.Items, &cri.PodSandbox{Id: id, State: s.State, Metadata: s.Metadata, Labels: s.Labels, Annotations: s.Annotations})
			}
		}
		return nil
	})
}

func (f fakeRuntime) ListContainers(ctx context.Context, r *cri.ListContainersRequest, _ ...grpc.CallOption) (*cri.ListContainersResponse, error) {
	list := &cri.ListContainersResponse{}
	return list, f.call(ctx, func(w *world) error {
		for _, c := range w.containersOf(r.Filter.PodSandboxId) {
			list.Containers = append(list.Containers, &cri.Container{Id: c.Id, State: c.State, Labels: c.Labels})
		}
		return nil
	})
}

func (f fakeRuntime) RemoveContainer(ctx context.Context, r *cri.RemoveContainerRequest, _ ...grpc.CallOption) (*cri.RemoveContainerResponse, error) {
	return &cri.RemoveContainerResponse{}, f.call(ctx, func(w *world) error {
		c := w.containers[r.ContainerId]
		if c == nil {
			return grpcstatus.Error(codes.NotFound, "no such container")
		}
		w.judgeContainer(c)
		w.removeContainer(c)
		return nil
	})
}

// StopPodSandbox kills whatever is in the sandbox, as a real runtime does.
func (f fakeRuntime) StopPodSandbox(ctx context.Context, r *cri.StopPodSandboxRequest, _ ...grpc.CallOption) (*cri.StopPodSandboxResponse, error) {
	return &cri.StopPodSandboxResponse{}, f.call(ctx, func(w *world) error {
		w.stopSandbox(r.PodSandboxId)()
		for _, c := range w.containersOf(r.PodSandboxId) {
			w.judgeContainer(c)
		}
		return nil
	})
}

// RemovePodSandbox takes along whatever is in the sandbox, as a real runtime does.
func (f fakeRuntime) RemovePodSandbox(ctx context.Context, r *cri.RemovePodSandboxRequest, _ ...grpc.CallOption) (*cri.RemovePodSandboxResponse, error) {
	return &cri.RemovePodSandboxResponse{}, f.call(ctx, func(w *world) error {
		s := w.sandboxes[r.PodSandboxId]
		if s == nil {
			return grpcstatus.Error(codes.NotFound, "no such sandbox")
		}
		if err := w.failures[s.Id]; err != nil {
			w.failedAt = append(w.failedAt, time.Now())
			return err
		}
		w.judgeSandbox(s)
		for _, c := range w.containersOf(s.Id) {
			w.judgeContainer(c)
		}
		w.removeSandbox(s)
		return nil
	})
}

func (f fakeRuntime) GetContainerEvents(ctx context.Context, _ *cri.GetEventsRequest, _ ...grpc.CallOption) (grpc.ServerStreamingClient[cri.ContainerEventResponse], error) {
	w := f.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runtimeDown {
		return nil, errDown
	}
	w.events = make(chan *cri.ContainerEventResponse, 1<<12)
	return fakeStream{ctx: ctx, events: w.events}, nil
}

type fakeStream struct {
	grpc.ClientStream
	ctx    context.Context
	events <-chan *cri.ContainerEventResponse
}

func (s fakeStream) Recv() (*cri.ContainerEventResponse, error) {
	select {
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	case event, ok := <-s.events:
		if !ok {
			return nil, fmt.Errorf("stream broken: %w", errDown)
		}
		return event, nil
	}
}
