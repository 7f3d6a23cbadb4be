package tunnel

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
)

func TestAnAddonsServicesHaveTheWebPageFirst(t *testing.T) {
	var all []corev1.Service
	err := yaml.Unmarshal([]byte(`
- {metadata: {name: other}, spec: {ports: [{port: 80, protocol: TCP}]}}
- {metadata: {name: shop-db, labels: &own {dozekube.io/addon: shop}}, spec: {ports: [{port: 5432, protocol: TCP}]}}
- {metadata: {name: shop-db-hl, labels: *own}, spec: {clusterIP: None, ports: [{port: 5432, protocol: TCP}]}}
- {metadata: {name: shop-dns, labels: *own}, spec: {ports: [{port: 53, protocol: UDP}]}}
- {metadata: {name: shop-webhook, labels: *own}, spec: {ports: [{port: 443, protocol: TCP}]}}
- metadata: {name: shop-storefront, annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: apps}}
  spec: {ports: [{name: http-metrics, port: 9090, protocol: TCP}, {name: http, port: 8080, protocol: TCP}]}
- metadata: {name: namesake, annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: elsewhere}}
  spec: {ports: [{port: 80, protocol: TCP}]}
`), &all)
	got := ""
	for _, s := range servicesOf(&addon.Addon{Name: "shop", Chart: &addon.Chart{Namespace: "apps"}}, all) {
		got += fmt.Sprintf("%s:%d ", s.Name, s.Spec.Ports[0].Port)
	}
	if want := "shop-storefront:8080 shop-db:5432 shop-webhook:443 "; err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}
