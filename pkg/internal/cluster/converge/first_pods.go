package converge

import (
	"context"
	"maps"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
)

// The controller manager of a new cluster needs some seconds to start, and the kubelet idles meanwhile. A pod that
// names its node needs no other component. So its Deployment gets the first ReplicaSet and pod from here, and
// the controllers find them in place. That wins back the second which the kubelet takes to report a startup probe's success.

// firstRevision stands where the controller would put a hash of the pod template. It compares templates, not hashes.
const firstRevision = "first"

// hurryFirstPods works until stop is called. It only saves time, so it gives up at any failure.
func (c *run) hurryFirstPods(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	if c.occasion == Creation && !c.Profile.Tuning.ChangesComponents() && !c.Profile.OwnCNI {
		wg.Go(func() {
			if err := c.createFirstPods(ctx); err != nil && ctx.Err() == nil {
				c.UI.Trace("first pods: " + err.Error())
			}
		})
	}
	return func() {
		cancel()
		wg.Wait()
	}
}

func (c *run) createFirstPods(ctx context.Context) error {
	client, err := c.Kube()
	if err != nil {
		return err
	}
	authority, err := c.PKI.Authority(pki.Cluster)
	if err != nil {
		return err
	}
	seen, published := map[string]bool{}, map[string]bool{}
	deployments := appsv1.SchemeGroupVersion.WithResource("deployments")
	return kube.Follow(ctx, client, deployments, "", metav1.ListOptions{LabelSelector: layout.AddonLabel}, func(changes []kube.Change[appsv1.Deployment], _ bool) (bool, error) {
		for _, change := range changes {
			d := change.Object
			if d.Status.ObservedGeneration > 0 {
				return true, nil // The controllers are at work.
			}
			if seen[change.Key] || d.Spec.Template.Spec.NodeName == "" || *d.Spec.Replicas == 0 || d.Spec.Paused {
				continue
			}
			// Every pod mounts this. If it is there already, so are the controllers.
			if !published[d.Namespace] {
				_, err := create(ctx, client, "configmaps", &corev1.ConfigMap{
					TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
					ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: "kube-root-ca.crt"},
					Data:       map[string]string{"ca.crt": string(authority.Cert)},
				})
				if err != nil {
					return true, err
				}
			}
			seen[change.Key], published[d.Namespace] = true, true
			if err := createFirstPod(ctx, client, d); err != nil {
				return true, err
			}
		}
		return false, nil
	})
}

func createFirstPod(ctx context.Context, client *kube.Client, d *appsv1.Deployment) error {
	revision := map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: firstRevision}
	template, selector := d.Spec.Template.DeepCopy(), d.Spec.Selector.DeepCopy()
	maps.Copy(template.Labels, revision)
	maps.Copy(revision, selector.MatchLabels)
	selector.MatchLabels = revision

	set, err := create(ctx, client, "replicasets", &appsv1.ReplicaSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-" + firstRevision, Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, MinReadySeconds: d.Spec.MinReadySeconds, Selector: selector, Template: *template},
	})
	if err != nil {
		return err
	}
	_, err = create(ctx, client, "pods", &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, GenerateName: set.GetName() + "-", Labels: template.Labels, Annotations: template.Annotations,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())},
		},
		Spec: template.Spec,
	})
	return err
}

// create writes in the controller manager's name, whose objects these are.
func create(ctx context.Context, client *kube.Client, resource string, typed runtime.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: fields}
	return client.Dynamic.Resource(object.GroupVersionKind().GroupVersion().WithResource(resource)).Namespace(object.GetNamespace()).
		Create(ctx, object, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
}
