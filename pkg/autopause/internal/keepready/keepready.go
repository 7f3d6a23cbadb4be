// Package keepready keeps nodes Ready over a sleep.
//
// On waking, the controller manager finds every heartbeat overdue and each
// kubelet finds its own runtime checks stale, and both would report NotReady
// before the first fresh result arrives. An admission policy refuses those
// reports while the node carries Annotation. Its value is Asleep during the
// sleep and a deadline after it, so the protection ends with no further write.
package keepready

import (
	"context"
	"errors"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

const (
	// Annotation is read by deploy/node/manifests/keep-ready.yaml.
	Annotation = "dozekube.io/keep-ready"
	// Asleep is the annotation's value while there is no deadline.
	Asleep = "asleep"
	// Grace is how long a node has to prove itself after waking. It is about
	// what the controller manager allows any silent node.
	Grace = 45 * time.Second
)

// Mark protects every node until Unmark.
func Mark(ctx context.Context, api *kubeapi.Client) error {
	return mark(ctx, api, Asleep, func(old string) bool { return old != Asleep })
}

// Unmark ends the protection after Grace. It changes nothing where there is no mark.
func Unmark(ctx context.Context, api *kubeapi.Client) error {
	deadline := time.Now().Add(Grace).UTC().Format(time.RFC3339)
	return mark(ctx, api, deadline, func(old string) bool { return old == Asleep })
}

func mark(ctx context.Context, api *kubeapi.Client, value string, applies func(old string) bool) error {
	var nodes struct {
		Items []struct {
			Metadata struct {
				Name        string
				Annotations map[string]string
			}
		}
	}
	if err := api.Get(ctx, "/api/v1/nodes", &nodes); err != nil {
		return err
	}
	patch := map[string]any{"metadata": map[string]any{"annotations": map[string]string{Annotation: value}}}
	var errs []error
	for _, node := range nodes.Items {
		if applies(node.Metadata.Annotations[Annotation]) {
			errs = append(errs, api.Patch(ctx, "/api/v1/nodes/"+node.Metadata.Name, patch))
		}
	}
	if len(errs) > 0 {
		// This copy only keeps false events out, so a webhook that guards namespaces may refuse it.
		_ = api.Patch(ctx, "/api/v1/namespaces/default", patch)
	}
	return errors.Join(errs...)
}
