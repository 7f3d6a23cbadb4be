package claims

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
)

// deployment runs local-path-provisioner. It has no replica until there is work for one, which spares most clusters a pod.
type deployment struct {
	loop.Object
	Spec struct{ Replicas int }
}

func deploymentsPath(namespace string) string {
	return "/apis/apps/v1/namespaces/" + namespace + "/deployments"
}

// needsProvisioner reports whether a claim is the provisioner's to serve or to refuse, or soon will be.
func (c *controller) needsProvisioner(claim *claim, class *class) bool {
	return class.Provisioner == c.provisioner && claim.Spec.VolumeName == "" && (!claim.shared() || claim.unsupported())
}

// isToDelete reports whether a volume waits for the provisioner to remove it.
func (c *controller) isToDelete(v *volume) bool {
	return v.Metadata.Annotations[provisionedBy] == c.provisioner && v.Status.Phase == "Released" && v.Spec.PersistentVolumeReclaimPolicy == "Delete"
}

// startProvisioner leaves it running, since a cluster that has had one claim tends to get more.
func (c *controller) startProvisioner(ctx context.Context, deployments []*deployment) error {
	i := slices.IndexFunc(deployments, func(d *deployment) bool { return d.Spec.Replicas == 0 })
	if i < 0 {
		return nil
	}
	meta := deployments[i].Meta()
	return c.API.Patch(ctx, deploymentsPath(meta.Namespace)+"/"+meta.Name+"/scale", loop.Fields{"spec": loop.Fields{"replicas": 1}})
}
