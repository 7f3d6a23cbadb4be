package kind

import (
	"cmp"
	"context"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/kind/patches"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const (
	apiVersion = "kind.x-k8s.io/v1alpha4"
	// apiPort is where the API server listens on kind's nodes.
	apiPort = 6443
)

// config is kind's configuration file, as it was written until apply gives it kind's defaults.
type config struct {
	v1alpha4.Cluster
	file string
}

// readConfig reads the file of this name, stdin for "-", and nothing for no name.
func readConfig(ctx context.Context, name string, stdin io.Reader) (*config, error) {
	c := &config{file: name}
	var data []byte
	var err error
	switch name {
	case "":
		return c, nil
	case "-":
		c.file = "stdin"
		input, pipe := io.Pipe()
		defer context.AfterFunc(ctx, func() { input.CloseWithError(ctx.Err()) })()
		go func() {
			_, err := io.Copy(pipe, stdin)
			pipe.CloseWithError(err)
		}()
		data, err = textfile.Decode(c.file, input)
	default:
		data, err = textfile.Read(name)
	}
	if err != nil {
		return nil, err
	}
	root, err := textfile.ParseYAML(c.file, data)
	if err != nil {
		return nil, err
	}
	// The version comes first: another format's keys are not mistakes.
	if root.Kind != yaml.MappingNode || root.Decode(&c.TypeMeta) != nil || c.TypeMeta != (v1alpha4.TypeMeta{Kind: "Cluster", APIVersion: apiVersion}) {
		return nil, textfile.At(c.file, root.Line, fault.BadFile.New("expected %s", "kind: Cluster, apiVersion: "+apiVersion).Next("Start the file with those two lines."))
	}
	return c, textfile.UnmarshalNode(c.file, root, &c.Cluster)
}

// place is how errors name a key.
func (c *config) place(key string) string {
	if c.file == "" {
		return key
	}
	return c.file + ": " + key
}

// apply fills the request with all but the nodes' image, and returns what the user should know of the result.
func (c *config) apply(request *spec.Start) (notes []i18n.Message, err error) {
	// An IPv6 cluster's API is published on IPv4's loopback like any other.
	c.Networking.APIServerAddress = cmp.Or(c.Networking.APIServerAddress, spec.Loopback.String())
	v1alpha4.SetDefaultsCluster(&c.Cluster)
	if err := cmp.Or(c.applyNetworking(request), c.applyNodes(request)); err != nil {
		return nil, err
	}
	if notes, err = patches.Apply(&c.Cluster, request); err != nil {
		return nil, fault.BadFile.Wrap(err, "%s", c.file)
	}
	if open := c.openAddresses(); len(open) > 0 {
		notes = append(notes, i18n.M("Other machines can reach what is published on %s.", strings.Join(open, ", ")))
	}
	return notes, nil
}

func (c *config) applyNetworking(request *spec.Start) error {
	n, tuning := c.Networking, &request.Tuning
	place := func(key string) string { return c.place("networking." + key) }
	request.OwnCNI, request.DNSDomain = given(place("disableDefaultCNI"), n.DisableDefaultCNI), spec.Given[string]{}
	tuning.APIPort = given("", apiPort)
	var errs [5]error
	request.IPFamily, errs[0] = parsed(place("ipFamily"), string(n.IPFamily), spec.ParseIPFamily)
	request.PodCIDR, errs[1] = parsed(place("podSubnet"), n.PodSubnet, spec.ParsePodRange)
	request.ServiceCIDR, errs[2] = parsed(place("serviceSubnet"), n.ServiceSubnet, spec.ParseServiceRange)
	tuning.ListenAddress, errs[3] = parsed(place("apiServerAddress"), n.APIServerAddress, spec.ParseListenAddress)
	tuning.APIHostPort, errs[4] = parsed(place("apiServerPort"), hostPort(n.APIServerPort), spec.ParseHostPort)
	return cmp.Or(errs[:]...)
}

// hostPort spells kind's two ways to ask for a free port as one.
func hostPort(port int32) string {
	if port == -1 {
		port = 0
	}
	return strconv.Itoa(int(port))
}

// openAddresses are those beyond loopback on which the cluster publishes ports.
func (c *config) openAddresses() (open []string) {
	addresses := []string{c.Networking.APIServerAddress}
	for _, node := range c.Nodes {
		for _, mapping := range node.ExtraPortMappings {
			addresses = append(addresses, listenAddress(mapping))
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(addresses))), func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err != nil || address.IsLoopback()
	})
}
