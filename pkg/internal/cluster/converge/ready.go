package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// await runs wait under the timeout, and ends it early if a watched unit keeps crashing.
func (c *run) await(ctx context.Context, watched func(profile.Role) []string, wait func(context.Context, *kube.Client) error) error {
	client, err := c.Kube()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go watchForCrashes(ctx, c.Session, watched, fail)
	err = wait(ctx, client)
	if crash, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok && err != nil {
		return crash
	}
	return err
}

func (c *run) waitForAPI(ctx context.Context) error {
	// The other units may well give up and restart while a slow API server starts.
	err := c.await(ctx, setup.EarlyUnits, func(ctx context.Context, client *kube.Client) error {
		// systemd hears from the API server when it starts to listen.
		conn, err := c.ControlPlane().Conn(ctx)
		if err != nil {
			return err
		}
		if err := setup.AwaitStart(ctx, conn, setup.APIServer); err != nil {
			return err
		}
		if c.createDefaultRoles(ctx, client) {
			_ = setup.StartWatchers(ctx, conn) // They start with the other late units otherwise.
		}
		if err = awaitReadyz(ctx, client, conn); err == nil {
			c.keepDefaultRoles(ctx, client)
		}
		return err
	})
	if err != nil {
		return fault.ControlPlane.Wrap(err, "the API server did not become ready")
	}
	return nil
}

// awaitReadyz names the checks that fail, and quotes the server. A healthy one is ready before its log is first read.
func awaitReadyz(ctx context.Context, client *kube.Client, node remote.Runner) error {
	const every = 4 * time.Second
	var complaint string
	read := time.Now()
	return kube.Retry(ctx, func(ctx context.Context) error {
		body, err := client.Get(ctx, "/readyz")
		if failed := failedChecks(string(body)); err == nil {
			return nil
		} else if failed != "" {
			err = errors.New(failed)
		}
		if time.Since(read) > every {
			line, hopeless := lastComplaint(ctx, node)
			if read, complaint = time.Now(), cmp.Or(line, complaint); hopeless {
				return kube.Permanent(fault.ControlPlane.New("it cannot decrypt what is stored:\n%s", line).
					Next("Give --extra-config=apiserver.encryption-provider-config a file that has every key which was in use."))
			}
		}
		if complaint != "" {
			return fmt.Errorf("%w\n%s", err, complaint)
		}
		return err
	})
}

func failedChecks(readyz string) string {
	var failed []string
	for line := range strings.Lines(readyz) {
		if check, ok := strings.CutPrefix(line, "[-]"); ok {
			name, _, _ := strings.Cut(check, " ")
			failed = append(failed, name)
		}
	}
	return strings.Join(failed, ", ")
}

// waitForNodes returns when a pod could be created and scheduled on any node.
func (c *run) waitForNodes(ctx context.Context) error {
	return c.await(ctx, setup.Units, func(ctx context.Context, client *kube.Client) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, n := range c.Nodes {
			group.Go(func() error {
				if err := waitForNode(ctx, client, n.Name, c.noPodNetwork); err != nil || n.Role != profile.ControlPlane {
					return err
				}
				return labelControlPlane(ctx, client, n.Name)
			})
		}
		group.Go(func() error {
			err := kube.Until(ctx, client, kube.ServiceAccounts, metav1.NamespaceDefault, named("default"),
				func(all []*corev1.ServiceAccount) (bool, error) { return len(all) > 0, nil })
			if err != nil {
				return fault.ControlPlane.Wrap(err, "the controller manager did not become ready")
			}
			return nil
		})
		return group.Wait()
	})
}

// labelControlPlane sets the label that manifests select on, which a kubelet may not give itself.
// A node that has it gets no request, which a webhook of the user's that has yet to start could refuse.
func labelControlPlane(ctx context.Context, client *kube.Client, name string) error {
	const label = "node-role.kubernetes.io/control-plane"
	nodes := client.Dynamic.Resource(kube.Nodes)
	node, err := nodes.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		if _, has := node.GetLabels()[label]; !has {
			_, err = nodes.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata": {"labels": {"`+label+`": ""}}}`), metav1.PatchOptions{})
		}
	}
	if err != nil {
		return fault.ControlPlane.Wrap(err, "node %s", name)
	}
	return nil
}

func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "metadata.name=" + name}
}

func waitForNode(ctx context.Context, client *kube.Client, name string, mayBeNotReady bool) error {
	why := "not registered"
	err := kube.Until(ctx, client, kube.Nodes, "", named(name), func(all []*corev1.Node) (bool, error) {
		if len(all) > 0 {
			why = whyNotReady(all[0])
		}
		return why == "" || mayBeNotReady && len(all) > 0, nil
	})
	if err != nil {
		return fault.Node.Wrap(errors.New(why), "node %s did not become ready", name)
	}
	// After a stop, the node's status is still the one from before, so ask the kubelet itself.
	err = kube.Retry(ctx, func(ctx context.Context) error {
		_, err := client.Get(ctx, "/api/v1/nodes/"+name+"/proxy/healthz")
		return err
	})
	if err != nil {
		return fault.Node.Wrap(err, "node %s did not become ready", name)
	}
	return nil
}

func whyNotReady(node *corev1.Node) string {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return "no status"
	}
	if ready := node.Status.Conditions[i]; ready.Status != corev1.ConditionTrue {
		return ready.Reason + ": " + ready.Message
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
			return taint.Key
		}
	}
	return ""
}
