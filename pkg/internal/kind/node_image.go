package kind

import (
	"fmt"
	"strings"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// officialImage holds a release of Kubernetes and nothing else, so all that it says is a version.
const officialImage = "kindest/node"

// chooseVersion takes the version from --image, or else from the nodes that name an image.
func chooseVersion(request *spec.Start, flag string, file *config) (err error) {
	if flag != "" {
		request.KubernetesVersion, err = parsed("--image", flag, versionOf)
		return err
	}
	var chosen spec.Given[string]
	for i, node := range file.Nodes {
		if node.Image == "" {
			continue
		}
		version, err := parsed(file.place(fmt.Sprintf("nodes[%d].image", i)), node.Image, versionOf)
		if err != nil {
			return err
		}
		if chosen.Value != "" && version.Value != chosen.Value {
			return fault.BadFile.Wrap(fault.BadFile.New("all nodes run one version of Kubernetes, and these are %s and %s", chosen.Value, version.Value).
				Next("Give all nodes the same image."), "%s", version.Name)
		}
		chosen, request.KubernetesVersion = version, version
	}
	return nil
}

// versionOf also takes a mirror's copy of the official image.
func versionOf(image string) (string, error) {
	named, err := reference.ParseNormalizedNamed(strings.TrimSpace(image))
	if err != nil {
		return "", fault.BadValue.Wrap(err, "%q is not an image name", image)
	}
	tagged, hasTag := named.(reference.Tagged)
	if !strings.HasSuffix(named.Name(), "/"+officialImage) || !hasTag || !isRelease(tagged.Tag()) {
		return "", ownImage(fault.BadValue.New("%s is not %s, and dozekube cannot run a node image of your own", image, officialImage+":vX.Y.Z"), bundle.DefaultKubernetesVersion)
	}
	if !bundle.IsRelease(tagged.Tag()) {
		return "", fault.BadValue.New("Kubernetes version %q is not supported", tagged.Tag()).
			Next("The nearest that works is %s.", officialImage+":"+bundle.NearestRelease(tagged.Tag()))
	}
	return tagged.Tag(), nil
}

// isRelease holds for a tag such as v1.34.3, and not for a build between releases.
func isRelease(tag string) bool {
	return semver.Canonical(tag) == tag && semver.IsValid(tag) && semver.Prerelease(tag) == ""
}

func ownImage(err *fault.Error, version string) error {
	return err.Next("Create the cluster with --image %s, which needs no build. Add files to the nodes with extraMounts, and images with kind load.", officialImage+":"+version)
}

func newBuildCmd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "node-image [VERSION]",
		Short: i18n.T("Build a node image, which dozekube does not do"),
		RunE: func(_ *cobra.Command, args []string) error {
			version := bundle.DefaultKubernetesVersion
			if len(args) > 0 && isRelease(args[0]) {
				version = bundle.NearestRelease(args[0])
			}
			return ownImage(fault.Usage.New("dozekube builds no node images: it runs the official programs of each release"), version)
		},
	}
	cmd.FParseErrWhitelist.UnknownFlags = true
	return cmd
}
