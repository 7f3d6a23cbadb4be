// Package claims does for volume claims what local-path-provisioner does not:
// it binds them at once on one node, serves shared access modes and minikube's classes, and finishes their growth.
// It also starts that provisioner when it is first needed.
package claims

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const (
	volumesPath = "/api/v1/persistentvolumes"
	// selectedNode is how the scheduler tells a provisioner where a claim's volume belongs.
	selectedNode  = "volume.kubernetes.io/selected-node"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
	// wantedFrom is how Kubernetes asks a provisioner for a volume.
	wantedFrom = "volume.kubernetes.io/storage-provisioner"
)

var claimKind = loop.Kind{APIVersion: "v1", Name: "PersistentVolumeClaim"}

type size struct{ Storage string }

type claim struct {
	loop.Object
	Spec struct {
		StorageClassName, VolumeName, VolumeMode string
		AccessModes                              []string
		Resources                                struct{ Requests size }
		Selector, DataSourceRef                  *struct{}
	}
	Status struct {
		Phase    string
		Capacity size
	}
}

func (c *claim) shared() bool {
	return slices.ContainsFunc(c.Spec.AccessModes, func(mode string) bool { return strings.HasSuffix(mode, "Many") })
}

// unsupported is true of a claim that a new, empty folder cannot satisfy.
func (c *claim) unsupported() bool {
	return c.Spec.Selector != nil || c.Spec.DataSourceRef != nil || c.Spec.VolumeMode == "Block"
}

type class struct {
	loop.Object
	Provisioner, ReclaimPolicy, VolumeBindingMode string
}

type volume struct {
	loop.Object
	Spec struct {
		StorageClassName, PersistentVolumeReclaimPolicy string
		ClaimRef                                        *struct{ Namespace, Name, UID string }
	}
	Status struct{ Phase string }
}

type controller struct {
	*loop.Loop
	node, provisioner string
	// alias is a provisioner that does not run here. The volumes of its classes are made in its place.
	alias string
	// dir holds the volumes.
	dir string
}

// Command is the controller.
func Command(flags *flag.FlagSet) loop.Command {
	c := &controller{dir: layout.VolumesDir}
	flags.StringVar(&c.node, "node", "", "this node's name")
	flags.StringVar(&c.provisioner, "provisioner", "", "the provisioner whose claims to look after")
	flags.StringVar(&c.alias, "alias", "", "another provisioner, whose classes get the same kind of volume")
	runner := flags.String("deployment", "", "the provisioner's Deployment, as NAMESPACE/NAME")
	return func(ctx context.Context, l *loop.Loop) error {
		c.Loop = l
		claims := loop.Watch[claim](l, "/api/v1/persistentvolumeclaims", "")
		classes := loop.Watch[class](l, "/apis/storage.k8s.io/v1/storageclasses", "")
		volumes := loop.Watch[volume](l, volumesPath, "")
		namespace, name, _ := strings.Cut(*runner, "/")
		deployments := loop.Watch[deployment](l, deploymentsPath(namespace), "metadata.name="+name)
		return l.Run(ctx, func(ctx context.Context) (any, error) {
			var (
				status struct{ Claims int }
				errs   []error
			)
			needed, all := slices.ContainsFunc(volumes.All(), c.isToDelete), claims.All()
			for _, class := range classes.All() {
				for _, claim := range all {
					if (class.Provisioner == c.provisioner || class.Provisioner == c.alias) && claim.Spec.StorageClassName == class.Metadata.Name {
						status.Claims++
						needed = needed || c.needsProvisioner(claim, class)
						errs = append(errs, c.reconcile(ctx, claim, class))
					}
				}
			}
			if needed {
				errs = append(errs, c.startProvisioner(ctx, deployments.All()))
			}
			return status, errors.Join(errs...)
		})
	}
}

func (c *controller) reconcile(ctx context.Context, claim *claim, class *class) error {
	spec, aliased := claim.Spec, class.Provisioner != c.provisioner
	switch {
	case !claim.Metadata.DeletionTimestamp.IsZero():
		return nil
	case claim.Status.Phase == "Bound":
		return c.grow(ctx, claim)
	case spec.VolumeName != "":
		return nil
	case claim.unsupported():
		// The provisioner says so for its own classes.
		if aliased && claim.Metadata.Annotations[wantedFrom] != "" {
			c.Record(ctx, claimKind, claim.Object, loop.Event{
				Warning: true, Reason: "ProvisioningFailed",
				Message: "A volume of this class is a new, empty folder. It cannot have a selector, a data source or the volume mode Block.",
			})
		}
		return nil
	case !aliased && !claim.shared() && claim.Metadata.Annotations[selectedNode] != "":
		return nil
	}
	// These are asked afresh: a volume is often made a moment before its claim, and nodes change too often to watch.
	var (
		volumes struct{ Items []volume }
		nodes   struct{ Items []struct{} }
	)
	if err := errors.Join(c.API.Get(ctx, volumesPath, &volumes), c.API.Get(ctx, "/api/v1/nodes?limit=2", &nodes)); err != nil {
		return err
	}
	severalNodes := len(nodes.Items) > 1
	// Among several nodes, the scheduler selects one for a claim that waits for its pod, and nobody does for any other.
	unplaced := severalNodes && class.VolumeBindingMode == "Immediate"
	switch {
	case slices.ContainsFunc(volumes.Items, func(v volume) bool { return mayGet(claim, v) }):
		return nil
	case claim.shared() || aliased || unplaced:
		return c.provide(ctx, claim, class, severalNodes)
	case severalNodes:
		return nil
	}
	return c.API.Patch(ctx, claim.Path("persistentvolumeclaims"), loop.Fields{
		"metadata": loop.Fields{"resourceVersion": claim.Metadata.ResourceVersion, "annotations": loop.Fields{selectedNode: c.node}},
	})
}

// mayGet reports whether Kubernetes may yet bind the claim to a volume that exists.
// It selects a node, or asks the provisioner, only when it has found that no free one fits.
func mayGet(c *claim, v volume) bool {
	if ref := v.Spec.ClaimRef; ref != nil {
		return ref.UID == c.Metadata.UID || (ref.UID == "" && ref.Namespace+"/"+ref.Name == c.Key())
	}
	notes := c.Metadata.Annotations
	return v.Spec.StorageClassName == c.Spec.StorageClassName && notes[selectedNode] == "" && notes[wantedFrom] == ""
}

// provide makes a folder on this node into a volume, named and marked as the
// provisioner would have, which therefore deletes it in the end.
func (c *controller) provide(ctx context.Context, claim *claim, class *class, severalNodes bool) error {
	meta := claim.Meta()
	name := "pvc-" + meta.UID
	folder := name + "_" + meta.Namespace + "_" + meta.Name
	folder = filepath.Join(c.dir, folder[:min(len(folder), 255)])
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.Chmod(folder, 0o777)); err != nil {
		return err
	}
	onNode := loop.Fields{"key": "kubernetes.io/hostname", "operator": "In", "values": []string{c.node}}
	err := c.API.Create(ctx, volumesPath, loop.Fields{
		"metadata": loop.Fields{"name": name, "annotations": loop.Fields{provisionedBy: c.provisioner}},
		"spec": loop.Fields{
			"storageClassName":              class.Metadata.Name,
			"persistentVolumeReclaimPolicy": class.ReclaimPolicy,
			"accessModes":                   claim.Spec.AccessModes,
			"capacity":                      loop.Fields{"storage": claim.Spec.Resources.Requests.Storage},
			"hostPath":                      loop.Fields{"path": folder, "type": "DirectoryOrCreate"},
			"claimRef":                      loop.Fields{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": meta.Namespace, "name": meta.Name, "uid": meta.UID},
			"nodeAffinity":                  loop.Fields{"required": loop.Fields{"nodeSelectorTerms": []loop.Fields{{"matchExpressions": []loop.Fields{onNode}}}}},
		},
	})
	if err == nil && severalNodes {
		c.Record(ctx, claimKind, claim.Object, loop.Event{
			Reason:  "SharedOnOneNode",
			Message: fmt.Sprintf("The volume is a folder on node %s, so every pod that mounts it runs there. A pod that must run on another node stays pending.", c.node),
		})
	}
	return err
}

// grow records the new size. A folder has none, so that is all there is to do.
func (c *controller) grow(ctx context.Context, claim *claim) error {
	wanted := claim.Spec.Resources.Requests.Storage
	// A volume that the provisioner made starts at the size that was asked for, so any difference is growth.
	if wanted == claim.Status.Capacity.Storage || claim.Spec.VolumeName != "pvc-"+claim.Metadata.UID {
		return nil
	}
	capacity := loop.Fields{"capacity": loop.Fields{"storage": wanted}}
	if err := c.API.Patch(ctx, volumesPath+"/"+claim.Spec.VolumeName, loop.Fields{"spec": capacity}); err != nil {
		return err
	}
	return c.API.Patch(ctx, claim.Path("persistentvolumeclaims")+"/status", loop.Fields{"status": capacity})
}
