package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from getting a node's parts and handling images.
var (
	Download     = Kind{"DOWNLOAD_FAILED", ExitDownload, i18n.Mark("Check the network and HTTPS_PROXY, then run the command again.")}
	Checksum     = Kind{"CHECKSUM_MISMATCH", ExitDownload, i18n.Mark("Run the command again. If it fails again, a proxy or mirror is changing the file.")}
	PartsMissing = Kind{"PARTS_MISSING", ExitDownload, i18n.Mark("Run the command with a network and without --offline, or run make bundle in dozekube's source folder.")}
	NodePrograms = Kind{"NODE_PROGRAMS_MISSING", ExitGeneral, i18n.Mark("Install Go, or use a dozekube from a release or from make install.")}
	NoImage      = Kind{"NO_IMAGE", ExitUsage, i18n.Mark("Check the image's name. To see the cluster's images, run: dozekube image ls")}
	ImageInUse   = Kind{"IMAGE_IN_USE", ExitGeneral, i18n.Mark("Delete the pods that use the image, then run the command again.")}
	ImageBuild   = Kind{"IMAGE_BUILD_FAILED", ExitGeneral, i18n.Mark("Correct what the build's output names and run the command again.")}
)
