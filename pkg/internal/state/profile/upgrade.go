package profile

// Upgrade is an upgrade of Kubernetes that has begun. KubernetesVersion is the version that it has got to.
type Upgrade struct {
	To string
	// Snapshot names the state from before.
	Snapshot string
}
