package twin

import (
	"cmp"
	"fmt"
	"strings"
)

// Way is how a workload is installed.
type Way string

// The ways. Each is also the namespace of the applications that it installs.
const (
	Kubectl  Way = "by-kubectl"
	Manifest Way = "by-manifest"
	Chart    Way = "by-chart"
)

// Ways lists them all.
var Ways = []Way{Kubectl, Manifest, Chart}

// workers take jobs from Redis: by polling, by a blocking read, and by polling while they hold a lease. Each also has a watch.
func (o Options) workers() []string {
	if o.Leader {
		return []string{"poller", "blocker", "leader"}
	}
	return []string{"poller", "blocker"}
}

// manifests writes objects for one namespace.
type manifests struct {
	strings.Builder
	namespace string
}

func (m *manifests) add(version, kind, name, fields string) {
	fmt.Fprintf(m, "---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\n%s\n", version, kind, name, m.namespace, fields)
}

func (m *manifests) deploy(name, container, pod string) {
	m.add("apps/v1", "Deployment", name, fmt.Sprintf(
		"spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, %s}], %s}}}",
		name, container, pod))
}

func (m *manifests) serve(name string, port int, container, pod string) {
	m.deploy(name, container, pod)
	m.add("v1", "Service", name, fmt.Sprintf("spec: {selector: {app: %s}, ports: [{port: %d}]}", name, port))
}

func (m *manifests) allowAll() {
	fmt.Fprintf(m, `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: %[1]s}]
`, m.namespace)
}

// shop is a container with one of test/testdata/shop's roles.
func shop(role string) string {
	return "image: example.test/shop:v1, args: [" + role + "], env: [" +
		"{name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, {name: NODE, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]"
}

// surroundings are the test's own: its way in, and a server that is no pod by its address.
func surroundings() string {
	m := manifests{namespace: "default"}
	m.deploy("gateway", shop("gateway"), "")
	m.add("v1", "Service", "gateway", fmt.Sprintf("spec: {type: NodePort, selector: {app: gateway}, ports: [{port: 8080, nodePort: %d}]}", gatewayPort))
	m.deploy("outside", shop("outside"), "hostNetwork: true")
	return m.String()
}

func applications(way Way, o Options) string {
	m := manifests{namespace: string(way)}
	m.allowAll()
	m.serve("redis", 6379, "image: example.test/redis:v1", "")
	m.serve("web", 8080, shop("web"), "")
	m.serve("crashing", 8080, shop("web"), "")
	m.serve("hanging", 8080, shop("web")+", startupProbe: {httpGet: {port: 8080}, periodSeconds: 1, failureThreshold: 300}, livenessProbe: {httpGet: {port: 8080}, timeoutSeconds: 5, failureThreshold: 2}", "")
	for _, role := range append([]string{"caller"}, o.workers()...) {
		m.deploy(role, shop(role), "")
	}
	m.add("batch/v1", "CronJob", "cron", fmt.Sprintf(
		"spec: {schedule: %q, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, %s}]}}}}}", cmp.Or(o.Schedule, "0 0 31 2 *"), shop("cron")))
	if !o.Whole {
		return m.String()
	}
	m.serve("scaled", 8080, shop("web")+", resources: {requests: {cpu: 20m}, limits: {cpu: 100m}}", "")
	m.add("autoscaling/v2", "HorizontalPodAutoscaler", "scaled", "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}}")
	const postgres = "image: example.test/postgresql:v1, env: [{name: PATH, value: '/postgresql:/usr/bin:/bin'}, {name: PGDATA, value: /data/db}, {name: PGUSER, value: nobody}, {name: PGDATABASE, value: postgres}], command: [sh, -c, %q]"
	m.add("v1", "PersistentVolumeClaim", "database", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	m.serve("database", 5432, fmt.Sprintf(postgres, `initdb --no-sync; echo 'host all all all trust' >>$PGDATA/pg_hba.conf; exec postgres -h '*' -k /tmp -F`)+
		", volumeMounts: [{name: data, mountPath: /data}]", "volumes: [{name: data, persistentVolumeClaim: {claimName: database}}]")
	m.deploy("ledger", fmt.Sprintf(postgres, `until psql -h database -qc 'create table if not exists rows (at bigint)'; do sleep 1; done 2>/dev/null; `+
		`printf '%s\n' 'insert into rows values (extract(epoch from now()) * 1000) returning at \watch 5' | psql -h database -qAt`), "")
	return m.String()
}

// prometheus scrapes the applications, the operator, the API server and the kubelets.
func prometheus() string {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	const secure = "scheme: https, tls_config: {insecure_skip_verify: true}, authorization: {credentials_file: " + account + "token}"
	m := manifests{namespace: "monitoring"}
	m.allowAll()
	m.add("v1", "ConfigMap", "prometheus", fmt.Sprintf("data: {config: %q}", `
global: {scrape_interval: 15s}
scrape_configs:
  - {job_name: api, static_configs: [{targets: ['kubernetes.default:443']}], `+secure+`, metric_relabel_configs: [{source_labels: [__name__], regex: go_.*, action: keep}]}
  - {job_name: kubelets, kubernetes_sd_configs: [{role: node}], `+secure+`}
  - job_name: pods
    kubernetes_sd_configs: [{role: pod}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_label_app], regex: web|operator, action: keep}
      - {source_labels: [__meta_kubernetes_pod_ip], replacement: '$1:8080', target_label: __address__}
`))
	m.serve("prometheus", 8080, "image: example.test/prometheus:v1, args: [--config.file=/config/config, --storage.tsdb.path=/tmp/data, '--web.listen-address=:8080'], "+
		"volumeMounts: [{name: config, mountPath: /config}]", "volumes: [{name: config, configMap: {name: prometheus}}]")
	return m.String()
}
