// Package layout fixes the paths, names and addresses that are the same on
// every node. The CLI and the node daemons share it.
package layout

// Folders and files on a node.
const (
	OptDir    = "/opt/dozekube"
	BinDir    = OptDir + "/bin"
	CNIDir    = OptDir + "/cni"
	ImagesDir = OptDir + "/images"
	// Program is dozekube's own program on the node.
	Program = BinDir + "/dozekube-node"
	// SnapshotTools holds restic, and the etcd of a snapshot that is being restored.
	SnapshotTools = OptDir + "/snapshot"

	ConfigDir = "/etc/dozekube"
	PKIDir    = ConfigDir + "/pki"
	// SetsDir lists the files that each file set has installed.
	SetsDir = ConfigDir + "/sets"
	// RegistriesDir is containerd's config_path, which it rereads on every pull.
	RegistriesDir = ConfigDir + "/certs.d"
	// ContainerdConfig is the configuration that containerd runs with.
	ContainerdConfig = ConfigDir + "/containerd.toml"
	// UsersRegistriesDir is where other clusters have RegistriesDir. On a container node it is the user's, and comes first.
	UsersRegistriesDir = "/etc/containerd/certs.d"
	// ResolvConf names the upstream name servers that pods can reach.
	ResolvConf = ConfigDir + "/resolv.conf"
	// PodRangesFile has the pods' ranges, unless they are PodCIDR.
	PodRangesFile = ConfigDir + "/pod-ranges"
	UnitDir       = "/etc/systemd/system"
	// Claim marks an SSH host as a node, and notes how it was before.
	Claim = ConfigDir + "/host"

	DataDir    = "/var/lib/dozekube"
	VolumesDir = DataDir + "/volumes"
	// KeptImages has a folder for each restore whose kept images containerd has yet to import.
	KeptImages = DataDir + "/containerd/kept-images"
	KubeletDir = "/var/lib/kubelet"

	// RunDir is emptied by a reboot.
	RunDir           = "/run/dozekube"
	ContainerdSocket = "/run/containerd/containerd.sock"
	// LayerStore is where a container node has its home's store of pulled layers.
	LayerStore = "/run/dozekube-node/layers"
	// CountFile says how many objects there are of each kind that needs an addon.
	CountFile = RunDir + "/count/status.json"
)

// systemd units.
const (
	// Target groups everything that dozekube runs on a node.
	Target = "dozekube.target"
	// Slice holds what is frozen when the cluster sleeps.
	Slice = "kube.slice"
	// GuestUnit is on container nodes only.
	GuestUnit = "dozekube-guest.service"
)

// The cluster's network. The port, the ranges and the domain are only defaults: see Network.
const (
	APIPort     = 8443
	PodCIDR     = "10.244.0.0/16"
	ServiceCIDR = "10.96.0.0/12"
	APIService  = "10.96.0.1"
	DNSService  = "10.96.0.10"
	DNSDomain   = "cluster.local"
	// HostAlias resolves, in pods and on nodes, to the machine that runs the CLI.
	HostAlias = "host.dozekube.internal"
)

// Labels on Kubernetes objects.
const (
	// AddonLabel names the addon that owns an object or a pod.
	AddonLabel = "dozekube.io/addon"
	// AutoPauseLabel on a pod takes AutoPauseRun, AutoPauseIgnore, AutoPauseFreeze or AutoPauseHold.
	AutoPauseLabel = "dozekube.io/auto-pause"
	// AutoPauseIgnore marks a pod that neither wakes the cluster nor keeps it awake.
	AutoPauseIgnore = "ignore"
	// AutoPauseRun marks a pod that is never taken for a controller.
	AutoPauseRun = "run"
	// AutoPauseFreeze is AutoPauseIgnore for a pod that also freezes with the control plane.
	AutoPauseFreeze = "freeze"
	// AutoPauseHold marks a pod or a namespace that keeps the cluster awake.
	AutoPauseHold = "hold"
)
