package apply

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	// webhookPatience is for a webhook of the user's that looks as if it should answer.
	webhookPatience = time.Minute
	// webhookPause spaces the tries, each of which costs the server a failed call.
	webhookPause = 250 * time.Millisecond
	// podsPatience bounds the wait for controllers to create their pods.
	podsPatience = 30 * time.Second
)

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

// ownWebhooks is where an addon's own webhooks stand in this command.
type ownWebhooks struct {
	// applied is set once their turn has come. Until then, their pods may be waiting for what they refuse.
	applied atomic.Bool
	// opened is set if one was told to admit everything while it does not answer.
	opened atomic.Bool
}

func isWebhook(kind schema.GroupKind) bool {
	return kind.Group == admissionGroup && strings.HasSuffix(kind.Kind, "WebhookConfiguration")
}

func (m *member) isWebhook() bool { return isWebhook(m.groupKind()) }

// webhooksOf returns the configuration's own maps, not copies.
func webhooksOf(configuration *Object) (hooks []map[string]any) {
	items, _ := configuration.Object["webhooks"].([]any)
	for _, item := range items {
		if hook, ok := item.(map[string]any); ok {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// spellOutFailurePolicy writes in the default, so that applying the configuration always undoes open.
func spellOutFailurePolicy(configuration *Object) {
	for _, hook := range webhooksOf(configuration) {
		if hook["failurePolicy"] == nil {
			hook["failurePolicy"] = "Fail"
		}
	}
}

// write is retryTransient for a request that admission webhooks see. One that does
// not answer is waited for only while there is hope. A request that is only a
// repair is left out if the addon's own webhook is in its way.
func (s *Set) write(ctx context.Context, onlyRepair bool, request func(context.Context) error) error {
	lastHope := time.Now()
	return retryTransient(ctx, func(ctx context.Context) error {
		err := request(ctx)
		if !apierrors.IsInternalError(err) {
			return err
		}
		match := failedWebhook.FindStringSubmatch(err.Error())
		if match == nil {
			return err
		}
		hook := s.client.findWebhook(ctx, match[1])
		switch {
		case hook == nil:
			return err
		case ownerOf(hook.configuration) == s.addon && onlyRepair:
			return nil
		case ownerOf(hook.configuration) == s.addon && !s.hooks.applied.Load():
			s.open(ctx, hook)
		case ownerOf(hook.configuration) == "":
			gone, starting := s.client.backendOf(ctx, hook)
			if starting {
				lastHope = time.Now()
			}
			if gone != "" {
				return kube.Permanent(hook.refusal(gone))
			} else if time.Since(lastHope) > webhookPatience {
				return kube.Permanent(hook.refusal(rootCause(err.Error())))
			}
		}
		s.progress(i18n.T("webhook %s of %s does not answer", match[1], hook.ref))
		time.Sleep(webhookPause)
		return err
	})
}

// webhook is one webhook in the cluster.
type webhook struct {
	fields        map[string]any
	ref           Ref
	configuration *Object
}

func (w *webhook) refusal(cause string) error {
	return fault.AddonFailed.Wrap(&Stalled{Pending: cause}, "webhook %s of %s does not answer", text(w.fields, "name"), w.ref).
		Next("Repair the webhook, or remove it with: dozekube kubectl -- delete %s", strings.ToLower(w.ref.Kind)+" "+w.ref.Name)
}

// findWebhook returns nil if no webhook of this name refuses requests while it does not answer.
func (c *Client) findWebhook(ctx context.Context, name string) *webhook {
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		ref := Ref{APIVersion: admissionGroup + "/v1", Kind: kind, Resource: strings.ToLower(kind) + "s"}
		all, _ := list[Object](ctx, c, ref.resource(), "", metav1.ListOptions{}) // It fails only when the wait is over.
		for _, configuration := range all {
			for _, hook := range webhooksOf(configuration) {
				if hook["name"] == name && hook["failurePolicy"] != "Ignore" {
					ref.Name = configuration.GetName()
					return &webhook{fields: hook, ref: ref, configuration: configuration}
				}
			}
		}
	}
	return nil
}

// backendOf says why nothing can answer for a webhook, or else whether a pod is starting that may.
func (c *Client) backendOf(ctx context.Context, hook *webhook) (gone string, starting bool) {
	ref := Ref{
		APIVersion: "v1", Kind: kindService.Kind, Resource: kube.Services.Resource,
		Namespace: text(hook.fields, "clientConfig", "service", "namespace"), Name: text(hook.fields, "clientConfig", "service", "name"),
	}
	if ref.Name == "" {
		return "", false
	}
	service, err := c.get(ctx, ref)
	if err != nil {
		return "", false
	} else if service == nil {
		return i18n.T("%s does not exist", ref), false
	}
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	if len(selector) == 0 {
		return "", false
	}
	pods, err := list[corev1.Pod](ctx, c, kube.Pods, ref.Namespace, metav1.ListOptions{LabelSelector: labels.Set(selector).String()})
	if err == nil && len(pods) == 0 {
		return i18n.T("%s has no pods", ref), false
	}
	return "", slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return !podReady(pod) && pod.Spec.NodeName != "" && !c.isDown(pod.Spec.NodeName) && !slices.ContainsFunc(statusesOf(pod), waitsOnError)
	})
}

// open makes one of the addon's own webhooks admit what it cannot judge. Otherwise
// it would refuse the very change that repairs its pods, or that removes the addon.
func (s *Set) open(ctx context.Context, hook *webhook) {
	s.hooks.opened.Store(true)
	hook.fields["failurePolicy"] = "Ignore"
	// With no digest it is applied again, even if this command is cut short.
	DropDigest(hook.configuration)
	// After a failure the request is refused again, which leads back here.
	_, _ = s.client.at(hook.ref).Update(ctx, hook.configuration, metav1.UpdateOptions{FieldManager: applyOptions.FieldManager})
}

// awaitPodsBefore lets the addon's pods be created before a webhook that judges pods
// is in force. They need not be ready, for which they may need the configuration.
func (s *Set) awaitPodsBefore(ctx context.Context, hooks []*member) {
	if !slices.ContainsFunc(hooks, func(m *member) bool { return (m.live == nil || s.hooks.opened.Load()) && judgesPods(m.want) }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, podsPatience)
	defer cancel()
	// A pod that is still missing then shows in the wait for its workload.
	_ = kube.Until(ctx, s.client.kube, kube.Pods, "", ownedBy(s.addon), func(pods []*corev1.Pod) (bool, error) {
		now := snapshot{pods: pods}
		return !slices.ContainsFunc(s.members, func(m *member) bool {
			if kind := m.groupKind(); kind != kindDeployment && kind != kindStatefulSet && kind != kindDaemonSet {
				return false
			}
			wanted, counted, _ := unstructured.NestedInt64(m.live.Object, "spec", "replicas")
			if !counted || m.groupKind() == kindStatefulSet && wanted > 0 {
				wanted = 1
			}
			return int64(len(now.podsOf(m.live))) < wanted
		}), nil
	})
}

func judgesPods(configuration *Object) bool {
	for _, hook := range webhooksOf(configuration) {
		rules, _ := hook["rules"].([]any)
		for _, rule := range rules {
			fields, _ := rule.(map[string]any)
			resources, _, _ := unstructured.NestedStringSlice(fields, "resources")
			if slices.ContainsFunc(resources, func(r string) bool { return r == "pods" || r == "*" || r == "*/*" }) {
				return true
			}
		}
	}
	return false
}
