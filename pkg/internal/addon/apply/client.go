// Package apply keeps an addon's Kubernetes objects, and the cluster's own, in
// step with their manifests: it applies, waits for, prunes and deletes them.
//
// An object belongs to an addon while it carries layout.AddonLabel with the
// addon's name. Nothing else is ever deleted, and no data either: see data.go.
package apply

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// Core owns the objects that every cluster has, as an addon owns its own. No addon can have this name.
const Core = "dozekube.core"

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// Client works on one cluster for the length of one command. It is safe for
// concurrent use on different addons.
type Client struct {
	kube *kube.Client
	ui   *ui.UI
	// down names the nodes that cannot be reached. Their pods are not waited for.
	down []string

	mu     sync.Mutex
	groups map[schema.GroupVersion]*groupVersion

	inventories inventories
	// glances maps a resource to the function that returns untouched's answer.
	glances sync.Map
	// shielded is set once this command has shielded any data.
	shielded atomic.Bool
}

// New returns a client that does not wait for pods on the nodes named in down.
func New(k *kube.Client, u *ui.UI, down []string) *Client {
	return &Client{kube: k, ui: u, down: down, groups: map[schema.GroupVersion]*groupVersion{}}
}

// Ref locates an object. An inventory is a list of them.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

func (r Ref) groupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

func (r Ref) resource() schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupVersion().WithResource(r.Resource)
}

// identity leaves out the API version, through any of which it is one object.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (r Ref) identity() identity { return identity{r.groupKind(), r.Namespace, r.Name} }

func (r Ref) only() metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "metadata.name=" + r.Name}
}

func (c *Client) isDown(node string) bool { return slices.Contains(c.down, node) }

func (c *Client) at(r Ref) dynamic.ResourceInterface {
	return c.kube.Dynamic.Resource(r.resource()).Namespace(r.Namespace)
}

// get returns nil for an object that does not exist.
func (c *Client) get(ctx context.Context, r Ref) (live *Object, err error) {
	err = retryTransient(ctx, func(ctx context.Context) (err error) {
		live, err = c.at(r).Get(ctx, r.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// list returns the objects that opts selects, as an API type such as corev1.Pod.
func list[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, opts metav1.ListOptions) (found []*T, err error) {
	err = kube.Until(ctx, c.kube, resource, namespace, opts, func(all []*T) (bool, error) {
		found = all
		return true, nil
	})
	return found, err
}

// The kinds that need special care.
var (
	kindNamespace   = schema.GroupKind{Kind: "Namespace"}
	kindPod         = schema.GroupKind{Kind: "Pod"}
	kindService     = schema.GroupKind{Kind: "Service"}
	kindConfigMap   = schema.GroupKind{Kind: "ConfigMap"}
	kindSecret      = schema.GroupKind{Kind: "Secret"}
	kindClaim       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	kindVolume      = schema.GroupKind{Kind: "PersistentVolume"}
	kindDeployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	kindDaemonSet   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	kindStatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	kindReplicaSet  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	kindJob         = schema.GroupKind{Group: "batch", Kind: "Job"}
	kindCronJob     = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	kindCRD         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindAPIService  = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// stage orders objects: they are applied upwards and deleted downwards.
type stage int

const (
	// stageDefinitions are namespaces and CRDs, which other objects live in.
	stageDefinitions stage = iota
	// stageSupport is what a pod needs in order to start.
	stageSupport
	stageWorkloads
	// stageHooks makes the API server call the addon's own pods.
	stageHooks
	// stageCustom is what those pods may have to admit, answer for or finalize.
	stageCustom
	stageCount
)

func stageOf(kind schema.GroupKind) stage {
	_, workload := templatePaths[kind]
	switch {
	case kind == kindNamespace || kind == kindCRD:
		return stageDefinitions
	case workload:
		return stageWorkloads
	case kind == kindAPIService || isWebhook(kind):
		return stageHooks
	case isCustom(kind):
		return stageCustom
	}
	return stageSupport
}

// MayOwnPods is true of a workload, and of an object for which an operator may run one.
func MayOwnPods(o *Object) bool { return stageOf(kindOf(o)) == stageWorkloads || isCustom(kindOf(o)) }

func isCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
}

func kindOf(o *Object) schema.GroupKind { return o.GroupVersionKind().GroupKind() }

func ownerOf(o metav1.Object) string { return o.GetLabels()[layout.AddonLabel] }

func ownedBy(addon string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: layout.AddonLabel + "=" + addon}
}

// retryTransient is kube.Retry for the failures that pass by themselves, such as those
// of a server or a webhook that is still starting. Any other is returned at once.
func retryTransient(ctx context.Context, try func(context.Context) error) error {
	return kube.Retry(ctx, func(ctx context.Context) error {
		err := try(ctx)
		if err != nil && !transient(err) {
			return kube.Permanent(err)
		}
		return err
	})
}

// notYet marks a refusal that retryTransient should try again.
type notYet struct{ error }

func transient(err error) bool {
	if _, ok := errors.AsType[notYet](err); ok {
		return true
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return true
	}
	switch status.Status().Code {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusInternalServerError:
		// A manifest with an unknown or mistyped field also gives a 500, with no reason.
		return status.Status().Reason != ""
	}
	return false
}
