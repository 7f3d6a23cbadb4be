//go:build linux && long

package conformance

// quick holds a part of each name in the quick subset. These tests are short, and lean on
// what dozekube sets up: certificates, aggregation, routes, DNS, ports, mounts and the removal of pods.
var quick = []string{
	"Aggregator Should be able to support the 1.17 Sample API Server",
	"AdmissionWebhook [Privileged:ClusterAdmin] should mutate pod and apply defaults",
	"Garbage collector should delete pods created by rc when not orphaning",
	"Namespaces should ensure that all services are removed",
	"ResourceQuota should create a ResourceQuota and capture the life of a pod",
	"Daemon set should run and stop simple daemon",
	"Deployment RollingUpdateDeployment should delete old pods and create new ones",
	"Job should run a job to completion when tasks sometimes fail and are locally restarted",
	"Certificates API [Privileged:ClusterAdmin] should support CSR API operations",
	"ServiceAccountIssuerDiscovery should support OIDC discovery",
	"ServiceAccounts should mount an API token into pods",
	"Kubectl logs logs should be able to retrieve and filter logs",
	"DNS should provide DNS for services",
	"HostPort validates that there is no conflict between pods with same hostPort",
	"should function for intra-pod communication: udp",
	"should function for node-pod communication: http",
	"Services should be able to create a functioning NodePort service",
	"ImageVolume should succeed with pod and pull policy of Always",
	"Pods should be submitted and removed",
	"Pods should support remote command execution over websockets",
	"should be restarted with a /healthz http liveness probe",
	"should support sysctls",
	"EmptyDir volumes should support (non-root,0644,tmpfs)",
	"Subpath Atomic writer volumes should support subpaths with configmap pod with mountPath of existing file",
}
