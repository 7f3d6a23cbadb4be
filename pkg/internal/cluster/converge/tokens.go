package converge

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// renewTokens has Kubernetes sign anew the lasting tokens of a snapshot from another cluster.
func (c *run) renewTokens(ctx context.Context) error {
	if c.occasion != Copy {
		return nil
	}
	client, err := c.Kube()
	if err == nil {
		err = dropTokens(ctx, client)
	}
	if err != nil {
		return fault.ControlPlane.Wrap(err, "cannot renew the tokens of service accounts")
	}
	return nil
}

func dropTokens(ctx context.Context, client *kube.Client) error {
	secrets := client.Dynamic.Resource(kube.Secrets)
	tokens, err := secrets.List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return err
	}
	for _, token := range tokens.Items {
		const patch = `{"data": {"token": null, "ca.crt": null}}`
		_, err := secrets.Namespace(token.GetNamespace()).Patch(ctx, token.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
