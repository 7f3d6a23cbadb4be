package helm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// holdsLease reports whether the chart lets a Deployment or a StatefulSet elect a leader.
// Left running through a sleep, such a controller would lose its lease and exit.
func holdsLease(workload *Object, all []*Object) bool {
	if workload.GetKind() != "Deployment" && workload.GetKind() != "StatefulSet" {
		return false
	}
	account, _, _ := unstructured.NestedString(podOf(workload), "spec", "serviceAccountName")
	grantsLeases := func(rule map[string]any) bool {
		resources, _, _ := unstructured.NestedStringSlice(rule, "resources")
		verbs, _, _ := unstructured.NestedStringSlice(rule, "verbs")
		return covers(resources, "leases") && covers(verbs, "update")
	}
	for _, binding := range all {
		role, _, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
		bound := slices.ContainsFunc(mapsAt(binding.Object, "subjects"), func(subject map[string]any) bool {
			return subject["kind"] == "ServiceAccount" && subject["name"] == cmp.Or(account, "default")
		})
		if bound && (role["name"] == "cluster-admin" || slices.ContainsFunc(all, func(o *Object) bool {
			return o.GetKind() == role["kind"] && o.GetName() == role["name"] && slices.ContainsFunc(mapsAt(o.Object, "rules"), grantsLeases)
		})) {
			return true
		}
	}
	return false
}

func covers(granted []string, name string) bool {
	return slices.Contains(granted, name) || slices.Contains(granted, "*")
}

// serves reports whether anything but the control plane and monitoring may call a workload, which must then keep running.
func serves(workload *Object, all []*Object) bool {
	pod := &Object{Object: podOf(workload)}
	if onHost, _, _ := unstructured.NestedBool(pod.Object, "spec", "hostNetwork"); onHost {
		return true
	}
	for _, c := range mapsAt(pod.Object, "spec", "containers") {
		if slices.ContainsFunc(mapsAt(c, "ports"), func(port map[string]any) bool { return port["hostPort"] != nil }) {
			return true
		}
	}
	for _, o := range all {
		selector, _, _ := unstructured.NestedStringMap(o.Object, "spec", "selector")
		if o.GetKind() != "Service" || len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(pod.GetLabels())) {
			continue
		}
		for _, port := range mapsAt(o.Object, "spec", "ports") {
			name, _ := port["name"].(string)
			about := func(word string) bool { return strings.Contains(o.GetName()+" "+name, word) }
			if !slices.ContainsFunc([]string{"metrics", "prometheus", "webhook", "health"}, about) && !calledByAPIServer(o, port, all) {
				return true
			}
		}
	}
	return false
}

// calledByAPIServer reports whether a webhook or an aggregated API is behind a port of a Service.
func calledByAPIServer(service *Object, port map[string]any, all []*Object) bool {
	leadsThere := func(fields map[string]any, path ...string) bool {
		found, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
		ref, _ := found.(map[string]any)
		number := ref["port"]
		if number == nil {
			number = 443
		}
		return ref["name"] == service.GetName() && fmt.Sprint(number) == fmt.Sprint(port["port"])
	}
	return slices.ContainsFunc(all, func(o *Object) bool {
		return o.GetKind() == "APIService" && leadsThere(o.Object, "spec", "service") ||
			leadsThere(o.Object, "spec", "conversion", "webhook", "clientConfig", "service") ||
			slices.ContainsFunc(mapsAt(o.Object, "webhooks"), func(hook map[string]any) bool { return leadsThere(hook, "clientConfig", "service") })
	})
}
