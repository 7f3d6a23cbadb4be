package nodes

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/kube/drain"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Deletion is a request to delete a worker.
type Deletion struct {
	Name string
	// Force gives up the node's volumes, does not wait for the pods, and forgets a machine that cannot be reached.
	Force bool
	// Timeout bounds the wait for the pods to leave.
	Timeout time.Duration
}

// Delete drains a worker and deletes it, and returns its full name.
func Delete(ctx context.Context, t operation.Target, request Deletion) (name string, err error) {
	d := &deletion{Deletion: request}
	err = change(ctx, t, func(o *operation.Operation) (converge.Options, error) {
		d.Operation = o
		return converge.Options{}, step.Run(ctx, t.UI,
			step.Look("find the node", d.find),
			step.Do("keep the cluster awake", func(ctx context.Context) (err error) {
				if d.Operation, err = o.WithoutDownNodes(ctx); err != nil {
					return err
				}
				return d.KeepAwake(ctx)
			}),
			step.Look("look for volumes on it", d.refuseIfHoldsData),
			step.Do("drain the node", d.drain),
			step.Do("delete its machine", func(ctx context.Context) error { return DeleteMachine(ctx, o, d.node, d.Force) }),
			step.Do("remove it from Kubernetes and the profile", d.forget),
		)
	})
	return d.Name, err
}

// DeleteMachine with force goes on past a machine that cannot be cleaned.
func DeleteMachine(ctx context.Context, o *operation.Operation, n *session.Node, force bool) error {
	n.Disconnect()
	progress := o.UI.Step("Deleting node %s", n.MachineName())
	err := o.Driver.Delete(ctx, n.Node)
	if err != nil && force && ctx.Err() == nil {
		o.UI.Warn("node %s is forgotten, and its machine is left as it is: %v", n.MachineName(), err)
		err = nil
	}
	return progress.End(err)
}

type deletion struct {
	*operation.Operation
	Deletion
	node *session.Node
}

func (d *deletion) find(ctx context.Context) (err error) {
	if d.node, err = d.Node(d.Name); err != nil {
		return err
	}
	if d.Name = d.node.MachineName(); d.node.Role == profile.ControlPlane {
		return fault.Usage.New("node %s is the control plane", d.Name).Next("Delete the whole cluster with: dozekube delete")
	}
	if err := d.RequireAPI(ctx); err != nil {
		return err
	}
	// An engine can remove a dead container. A host that does not answer would keep its files and credentials.
	if _, down := d.node.Conn(ctx); down != nil && !fault.Is(down, fault.NotRunning) && !d.Profile.Driver.Can().OwnMachines && !d.Force {
		return fault.Node.Wrap(down, "node %s", d.Name).Next("If the machine is gone for good, add --force.")
	}
	return nil
}

func (d *deletion) drain(ctx context.Context) error {
	if d.Force || slices.Contains(d.DownNames(), d.node.Name) {
		return nil
	}
	client, err := d.Kube()
	if err != nil {
		return err
	}
	// It may have got a volume since the first look.
	return d.UI.Step("Draining node %s", d.Name).End(drain.Evict(ctx, client, d.node.Name, d.Timeout, d.refuseIfHoldsData))
}

func (d *deletion) forget(ctx context.Context) error {
	client, err := d.Kube()
	if err != nil {
		return err
	}
	if err := client.Dynamic.Resource(kube.Nodes).Delete(ctx, d.node.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fault.ControlPlane.Wrap(err, "node %s", d.Name)
	}
	if err := d.PKI.ForgetNode(d.node.Name); err != nil {
		return err
	}
	// A copy, since the session's nodes point into the list.
	d.Profile.Nodes = slices.DeleteFunc(slices.Clone(d.Profile.Nodes), func(n profile.Node) bool { return n.Name == d.node.Name })
	if err := d.Save(); err != nil {
		return err
	}
	// Kubernetes would clear away the rest of the node's pods only after about a minute.
	return drain.Discard(ctx, client, d.node.Name)
}
