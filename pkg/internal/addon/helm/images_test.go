package helm

import (
	"slices"
	"testing"
)

func TestImagesIncludeThoseThatAnOperatorRuns(t *testing.T) {
	objects, err := decode([]byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  template:
    spec:
      containers:
        - image: operator:1
          args: ["--config-reloader=quay.io/team/reloader:v2", "--listen=0.0.0.0:8080", "--peer=db.shop.svc:5432", "--url=http://a.test/b:1", "--label=example.test/name"]
          env: [{name: RELATED_IMAGE, value: "ghcr.io/team/helper:3"}, {name: LEVEL, value: info}, {name: FROM, valueFrom: {}}]
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main, annotations: {image: not-this}}
spec:
  image: quay.io/prometheus/prometheus:v3.5.0
  imagePullPolicy: IfNotPresent
  thanos: {image: "quay.io/thanos/thanos:v0.39.0"}
  containers: [{name: side, image: "busybox:1.37"}]
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db}
spec:
  imageName: ghcr.io/cloudnative-pg/postgresql:17
  exporterImage: {registry: example.test, repository: team/exporter, tag: "4"}
  banner: {image: "https://example.test/logo.png"}
  validate: {image: "!*:latest"}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.test}
spec: {example: {image: "schema:1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, data: {image: "note:1"}}
`))
	want := []string{
		"busybox:1.37", "example.test/team/exporter:4", "ghcr.io/cloudnative-pg/postgresql:17", "ghcr.io/team/helper:3", "operator:1",
		"quay.io/prometheus/prometheus:v3.5.0", "quay.io/team/reloader:v2", "quay.io/thanos/thanos:v0.39.0",
	}
	if got := Images(objects); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
