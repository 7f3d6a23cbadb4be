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

// outcome says what became of a gone pod's leftovers.
type outcome int

const (
	// stillRunning means that nothing was touched, and an exit will be reported.
	stillRunning outcome = iota
	removed
	// shared means that a sandbox stays, because removing it would take along
	// a container that the kubelet did not create.
	shared
)

// remove clears away one pod's sandboxes, unless anything in them still runs.
//
// It leaves stopping a sandbox to the kubelet. The runtime kills whatever it is
// told to remove, and only a stopped sandbox can start no further container
// between the check and the removal.
func (r runtime) remove(ctx context.Context, sandboxes []sandbox) (outcome, error) {
	var containers, emptied []string
	for _, s := range sandboxes {
		if s.running {
			return stillRunning, nil
		}
		list, err := r.client.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: s.id}})
		if err != nil {
			return 0, fmt.Errorf("list containers: %w", err)
		}
		foreign := false
		for _, c := range list.Containers {
			switch {
			case c.Labels[podUIDLabel] != string(s.pod):
				foreign = true
			case c.State == cri.ContainerState_CONTAINER_EXITED, c.State == cri.ContainerState_CONTAINER_CREATED:
				containers = append(containers, c.Id)
			default: // One in an unknown state may be running.
				return stillRunning, nil
			}
		}
		if !foreign {
			emptied = append(emptied, s.id)
		}
	}
	for _, id := range containers {
		if _, err := r.client.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id}); failed(err) {
			return 0, fmt.Errorf("remove container %.13s: %w", id, err)
		}
	}
	for _, id := range emptied {
		if _, err := r.client.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: id}); failed(err) {
			return 0, fmt.Errorf("remove sandbox %.13s: %w", id, err)
		}
	}
	if len(emptied) < len(sandboxes) {
		return shared, nil
	}
	return removed, nil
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
