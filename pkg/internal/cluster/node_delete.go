package cluster

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/kube/drain"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// NodeDeletion is a request to delete a worker.
type NodeDeletion struct {
	Name string
	// Force does not wait for the pods, and forgets a machine that cannot be reached.
	Force bool
	// Timeout bounds the wait for the pods to leave.
	Timeout time.Duration
}

// DeleteNode drains a worker and deletes it, and returns its full name.
func (t Target) DeleteNode(ctx context.Context, request NodeDeletion) (name string, err error) {
	d := &nodeDeletion{NodeDeletion: request}
	err = t.change(ctx, func(o *operation) []step {
		d.operation = o
		return []step{
			{"find the node", d.find},
			{"find the nodes that are up", o.leaveOutDownNodes},
			{"keep the cluster awake", o.keepAwake},
			{"drain the node", d.drain},
			{"delete its machine", func(ctx context.Context) error { return o.deleteMachine(ctx, d.node, d.Force) }},
			{"remove it from Kubernetes and the profile", d.forget},
			{"converge", o.convergeAll},
		}
	})
	return d.Name, err
}

type nodeDeletion struct {
	*operation
	NodeDeletion
	node *session.Node
}

func (d *nodeDeletion) find(ctx context.Context) (err error) {
	if d.node, err = d.Node(d.Name); err != nil {
		return err
	}
	if d.Name = d.node.Name; d.node.Role == profile.ControlPlane {
		return fault.Usage.New("node %s is the control plane", d.Name).Next("Delete the whole cluster with: dozekube delete")
	}
	if err := d.RequireAPI(ctx); err != nil {
		return err
	}
	// An engine can remove a dead container. A host that does not answer would keep its files and credentials.
	if _, down := d.node.Conn(ctx); down != nil && !fault.Is(down, fault.NotRunning) && d.Profile.Driver == profile.SSH && !d.Force {
		return fault.Node.Wrap(down, "node %s", d.Name).Next("If the machine is gone for good, add --force.")
	}
	return nil
}

func (d *nodeDeletion) drain(ctx context.Context) error {
	if d.Force || slices.Contains(d.downNames(), d.Name) {
		return nil
	}
	client, err := d.Kube()
	if err != nil {
		return err
	}
	return d.UI.Step("Draining node %s", d.Name).End(drain.Evict(ctx, client, d.Name, d.Timeout))
}

func (d *nodeDeletion) forget(ctx context.Context) error {
	client, err := d.Kube()
	if err != nil {
		return err
	}
	if err := client.Dynamic.Resource(kube.Nodes).Delete(ctx, d.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fault.ControlPlane.Wrap(err, "node %s", d.Name)
	}
	if err := d.PKI.ForgetNode(d.Name); err != nil {
		return err
	}
	// A copy, since the session's nodes point into the list.
	d.Profile.Nodes = slices.DeleteFunc(slices.Clone(d.Profile.Nodes), func(n profile.Node) bool { return n.Name == d.Name })
	if err := d.save(); err != nil {
		return err
	}
	// Kubernetes would clear away the rest of the node's pods only after about a minute.
	return drain.Discard(ctx, client, d.Name)
}
