package reaper

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The kubelet's marks on what it creates.
const (
	podUIDLabel      = "io.kubernetes.pod.uid"
	sourceAnnotation = "kubernetes.io/config.source"
	sourceAPI        = "api"
)

// runtime speaks CRI. It shows the rest of the package only sandboxes that the
// kubelet made for a pod from the API, so static pods and other programs'
// sandboxes are out of reach.
type runtime struct {
	client cri.RuntimeServiceClient
}

type sandbox struct {
	id              string
	pod             types.UID
	namespace, name string
	running         bool
}

// marked is a sandbox as a list or an event describes it.
type marked interface {
	GetMetadata() *cri.PodSandboxMetadata
	GetLabels() map[string]string
	GetAnnotations() map[string]string
}

// owner returns the API pod that the kubelet made s for, if there is one.
func owner(s marked) (types.UID, bool) {
	uid := s.GetMetadata().GetUid()
	return types.UID(uid), uid != "" && s.GetLabels()[podUIDLabel] == uid && s.GetAnnotations()[sourceAnnotation] == sourceAPI
}

// sandboxes lists one pod's sandboxes, or every pod's if the UID is empty.
func (r runtime) sandboxes(ctx context.Context, pod types.UID) ([]sandbox, error) {
	request := &cri.ListPodSandboxRequest{}
	if pod != "" {
		request.Filter = &cri.PodSandboxFilter{LabelSelector: map[string]string{podUIDLabel: string(pod)}}
	}
	list, err := r.client.ListPodSandbox(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("list sandboxes: %w", err)
	}
	var found []sandbox
	for _, s := range list.Items {
		if uid, ok := owner(s); ok {
			found = append(found, sandbox{
				id: s.Id, pod: uid, namespace: s.Metadata.Namespace, name: s.Metadata.Name,
				running: s.State != cri.PodSandboxState_SANDBOX_NOTREADY,
			})
		}
	}
	return found, nil
}

// remains is what the runtime holds of one pod.
type remains struct {
	// active means that something runs or is about to. Its exit will be reported.
	active bool
	// idle lists sandboxes that still run although their containers have exited.
	idle []string
	// containers and sandboxes can be removed, once nothing is active or idle.
	// A sandbox is left out if it holds a container that is not the kubelet's.
	containers, sandboxes []string
}

func (r runtime) survey(ctx context.Context, sandboxes []sandbox) (remains, error) {
	var found remains
	for _, s := range sandboxes {
		list, err := r.client.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: s.id}})
		if err != nil {
			return remains{}, fmt.Errorf("list containers: %w", err)
		}
		shared := false
		for _, c := range list.Containers {
			switch {
			case c.Labels[podUIDLabel] != string(s.pod):
				shared = true
			case c.State == cri.ContainerState_CONTAINER_EXITED,
				c.State == cri.ContainerState_CONTAINER_CREATED && !s.running:
				found.containers = append(found.containers, c.Id)
			default: // One in an unknown state may be running.
				found.active = true
			}
		}
		switch {
		case s.running && (shared || len(list.Containers) == 0):
			found.active = true
		case s.running:
			found.idle = append(found.idle, s.id)
		case !shared:
			found.sandboxes = append(found.sandboxes, s.id)
		}
	}
	return found, nil
}

func (r runtime) stop(ctx context.Context, sandboxes []string) error {
	for _, id := range sandboxes {
		if _, err := r.client.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: id}); failed(err) {
			return fmt.Errorf("stop sandbox %.13s: %w", id, err)
		}
	}
	return nil
}

// remove is only for stopped sandboxes. The runtime kills whatever it is told
// to remove, and in a running one a container could have started since the survey.
func (r runtime) remove(ctx context.Context, dead remains) error {
	for _, id := range dead.containers {
		if _, err := r.client.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id}); failed(err) {
			return fmt.Errorf("remove container %.13s: %w", id, err)
		}
	}
	for _, id := range dead.sandboxes {
		if _, err := r.client.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: id}); failed(err) {
			return fmt.Errorf("remove sandbox %.13s: %w", id, err)
		}
	}
	return nil
}

// failed is false for a removal that the kubelet got to first.
func failed(err error) bool {
	return err != nil && grpcstatus.Code(err) != codes.NotFound
}

// watch calls subscribed once no event can be missed, and then exited for each
// container or sandbox that stops or disappears. It returns when the stream breaks.
func (r runtime) watch(ctx context.Context, subscribed func() error, exited func(types.UID)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// containerd keeps events for the next subscriber while it has none, which
	// covers the moment that it takes to act on this request.
	stream, err := r.client.GetContainerEvents(ctx, &cri.GetEventsRequest{})
	if err != nil {
		return err
	}
	if err := subscribed(); err != nil {
		return err
	}
	for {
		event, err := stream.Recv()
		if err != nil {
			return err
		}
		switch event.ContainerEventType {
		case cri.ContainerEventType_CONTAINER_STOPPED_EVENT:
		case cri.ContainerEventType_CONTAINER_DELETED_EVENT:
			if event.ContainerId == event.PodSandboxStatus.GetId() {
				// Sent while the sandbox is still listed, and it frees nothing else.
				continue
			}
		default:
			continue
		}
		if uid, ok := owner(event.PodSandboxStatus); ok {
			exited(uid)
		}
	}
}
