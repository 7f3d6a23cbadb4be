package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from container engines and the nodes that run in them.
var (
	NoEngine       = Kind{"NO_ENGINE", ExitNoEngine, i18n.Mark("Install and start Docker or Podman, or use a Linux machine with --driver=ssh.")}
	RootlessEngine = Kind{"ROOTLESS_ENGINE", ExitNoEngine, i18n.Mark("Give the rootless engine what it lacks, or use one that runs as root.")}
	NameTaken      = Kind{"CONTAINER_NAME_TAKEN", ExitDriver, i18n.Mark("Choose another profile name with -p, or remove that container.")}
	KernelLimit    = Kind{"KERNEL_LIMIT", ExitNode, i18n.Mark("Stop another cluster, or raise the limit with sysctl.")}
	NotShared      = Kind{"FOLDER_NOT_SHARED", ExitDriver, i18n.Mark("Mount a folder inside your home, or share this one with the engine's virtual machine: under File sharing in Docker Desktop, under mounts in colima start --edit, or with podman machine init --volume.")}
	PortTaken      = Kind{"PORT_TAKEN", ExitUsage, i18n.Mark("Stop the program that uses the port, or choose another port.")}
)
