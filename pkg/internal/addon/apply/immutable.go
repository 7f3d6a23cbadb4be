package apply

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// immutableFields are those of Kubernetes' own kinds that addons are apt to change, by kind and group.
var immutableFields = map[string][]string{
	"StatefulSet.apps":                      {"spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"},
	"Deployment.apps":                       {"spec.selector"},
	"DaemonSet.apps":                        {"spec.selector"},
	"ReplicaSet.apps":                       {"spec.selector"},
	"Job.batch":                             {"spec.selector", "spec.template", "spec.completions", "spec.completionMode"},
	"Service":                               {"spec.clusterIP"},
	"Secret":                                {"type"},
	"RoleBinding.rbac.authorization.k8s.io": {"roleRef"},
	"ClusterRoleBinding.rbac.authorization.k8s.io": {"roleRef"},
	"StorageClass.storage.k8s.io":                  {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
}

// Foresee stands in for Set.Recreations when there is no server to ask. It compares two renderings.
func Foresee(old, next []*Object) (all []Recreation) {
	earlier := make(map[identity]*Object, len(old))
	for _, o := range old {
		earlier[identity{kindOf(o), namespaceOf(o), o.GetName()}] = o
	}
	for _, o := range next {
		was := earlier[identity{kindOf(o), namespaceOf(o), o.GetName()}]
		if was == nil {
			continue
		}
		fields := immutableFields[kindOf(o).String()]
		if was.Object["immutable"] == true {
			fields = slices.Concat(fields, []string{"immutable", "data", "binaryData", "stringData"})
		}
		if slices.ContainsFunc(fields, func(field string) bool {
			a, _, _ := unstructured.NestedFieldNoCopy(was.Object, strings.Split(field, ".")...)
			b, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(field, ".")...)
			return !reflect.DeepEqual(a, b)
		}) {
			ref := Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: namespaceOf(o), Name: o.GetName()}
			if ref.Kind == "ClusterRoleBinding" || ref.Kind == "StorageClass" {
				ref.Namespace = ""
			}
			all = append(all, Recreation{Ref: ref})
		}
	}
	return all
}
