// Package removed finds the stored objects whose API a later Kubernetes no longer
// serves. It asks the API server, which knows when each of its own APIs ends.
package removed

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// Object is a stored object, and the API that it depends on.
type Object struct {
	// Name is NAMESPACE/NAME, or NAME alone.
	APIVersion, Kind, Name string
	// In is the release that removes the API. It is empty for an alpha API, which any release may.
	In string
}

// api is one version of a resource.
type api struct {
	schema.GroupVersionResource
	kind string
}

// By lists the objects that were written through an API which is gone in the given
// version, or which can be read through no other.
func By(ctx context.Context, client *kube.Client, to *version.Version) ([]Object, error) {
	apis, err := builtIn(ctx, client)
	if err != nil {
		return nil, err
	}
	ending := map[api]string{}
	for _, a := range apis {
		if !strings.Contains(a.Version, "alpha") && !strings.Contains(a.Version, "beta") {
			continue
		}
		end, err := lastsUntil(ctx, client, a)
		switch {
		case err != nil:
			return nil, err
		case end != nil && to.AtLeast(end):
			ending[a] = "v" + end.String()
		case strings.Contains(a.Version, "alpha"):
			ending[a] = ""
		}
	}
	var found []Object
	for _, a := range apis {
		in, ends := ending[a]
		if !ends {
			continue
		}
		hasSuccessor := slices.ContainsFunc(apis, func(other api) bool {
			_, ends := ending[other]
			return !ends && other.GroupResource() == a.GroupResource()
		})
		list, err := client.Dynamic.Resource(a.GroupVersionResource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		apiVersion := a.GroupVersion().String()
		for _, o := range list.Items {
			if !hasSuccessor || slices.ContainsFunc(o.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.APIVersion == apiVersion }) {
				found = append(found, Object{apiVersion, a.kind, path.Join(o.GetNamespace(), o.GetName()), in})
			}
		}
	}
	return found, nil
}

// builtIn leaves out custom resources and aggregated APIs, which do not change with Kubernetes.
func builtIn(ctx context.Context, client *kube.Client) (apis []api, err error) {
	services, err := client.Dynamic.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}).
		List(ctx, metav1.ListOptions{LabelSelector: "kube-aggregator.kubernetes.io/automanaged=onstart"})
	if err != nil {
		return nil, err
	}
	for _, service := range services.Items {
		v, group, _ := strings.Cut(service.GetName(), ".")
		if group == "" {
			continue // The core group has only v1.
		}
		body, err := client.Get(ctx, path.Join("/apis", group, v))
		var served metav1.APIResourceList
		if err == nil {
			err = json.Unmarshal(body, &served)
		}
		if err != nil {
			return nil, err
		}
		for _, r := range served.APIResources {
			if slices.Contains(r.Verbs, "list") {
				apis = append(apis, api{schema.GroupVersionResource{Group: group, Version: v, Resource: r.Name}, r.Kind})
			}
		}
	}
	return apis, nil
}

// lastsUntil reads the warning that comes with each answer of a deprecated API. It is nil if there is none.
func lastsUntil(ctx context.Context, client *kube.Client, a api) (*version.Version, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, client.Config.Host+path.Join("/apis", a.Group, a.Version, a.Resource)+"?limit=1", nil)
	if err != nil {
		return nil, err
	}
	response, err := client.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL.Path, response.Status)
	}
	match := regexp.MustCompile(`unavailable in v(\d+\.\d+)\+`).FindStringSubmatch(strings.Join(response.Header.Values("Warning"), "\n"))
	if match == nil {
		return nil, nil
	}
	return version.ParseGeneric(match[1])
}
