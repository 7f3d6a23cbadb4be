package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// ImagePush is a registry that did not take an image.
var ImagePush = Kind{"IMAGE_PUSH_FAILED", ExitGeneral, i18n.Mark("Check the image's name and the network, or log in to its registry with docker login.")}
