package kind

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	core "github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// creation is the flags of create cluster.
type creation struct {
	name, kubeconfig *string
	config, image    string
	retain           bool
	wait             time.Duration
}

func (p *program) newCreateCmd() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: i18n.T("Create a cluster"), Args: cobra.NoArgs}
	c := creation{name: nameFlag(cmd, ""), kubeconfig: kubeconfigFlag(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&c.config, "config", "", i18n.T("kind's configuration file, or - for standard input"))
	flags.StringVar(&c.image, "image", "", i18n.T("kindest/node:vX.Y.Z, which chooses the version of Kubernetes"))
	flags.BoolVar(&c.retain, "retain", false, i18n.T("Keep the cluster if it fails to start"))
	flags.DurationVar(&c.wait, "wait", 0, i18n.T("Allow each stage of the start this long, if that is more than the usual limit"))
	cmd.RunE = p.opened(func(ctx context.Context, _ []string) error {
		if err := p.create(ctx, c); err != nil {
			return fault.Unexpected.Wrap(err, "%s", "failed to create cluster")
		}
		return nil
	})
	return cmd
}

func (p *program) create(ctx context.Context, c creation) error {
	file, err := readConfig(ctx, c.config, p.root.InOrStdin())
	if err != nil {
		return err
	}
	name, err := spec.ParseNodePrefix(cmp.Or(*c.name, file.Name, defaultName))
	if err != nil {
		return fault.BadValue.Wrap(err, "%s", "name")
	}
	home, err := p.census()
	if err != nil {
		return err
	}
	if _, exists := named(home.clusters, name); exists {
		return fault.Immutable.New("%s", fmt.Sprintf("node(s) already exist for a cluster with the name %q", name)).
			Next("Choose another name, or first run: kind delete cluster --name %s", name)
	}
	target := p.host.Target(home.freeProfile(name))
	request, err := p.request(ctx, c, name, file)
	if err != nil {
		return err
	}

	p.say("Creating cluster %q ...", name)
	if err := core.Create(ctx, target, request, c.retain); err != nil {
		return inKindsWords(err)
	}
	sample := "kubectl cluster-info --context " + contextOf(name)
	if path := request.Kubeconfig.Value; path != "" {
		sample += " --kubeconfig " + shellescape.Quote(path)
	}
	if !request.KeepContext.Value {
		p.say("Set kubectl context to %q", contextOf(name))
	}
	p.say("You can now use your cluster with:\n\n%s\n", sample)
	p.env.UI.Info("dozekube's own commands reach it with -p %s.", target.Name)
	return nil
}

// request starts from the user's defaults, such as auto-pause, and overrides those in which kind has a say.
func (p *program) request(ctx context.Context, c creation, name string, file *config) (request spec.Start, err error) {
	if request, err = p.host.Defaults(); err != nil {
		return request, err
	}
	request.Names = spec.Names{Context: given("--name", contextOf(name)), NodePrefix: given("--name", name)}
	request.WaitTimeout.Value = max(request.WaitTimeout.Value, c.wait)
	if *c.kubeconfig != "" {
		if request.Kubeconfig, err = parsed("--kubeconfig", *c.kubeconfig, spec.ParseKubeconfig); err != nil {
			return request, err
		}
	}
	if err := chooseVersion(&request, c.image, file); err != nil {
		return request, err
	}
	if err := chooseEngine(ctx, &request); err != nil {
		return request, err
	}
	if snapshotter := os.Getenv(snapshotterVariable); snapshotter != "" && snapshotter != "overlayfs" {
		return request, fault.BadValue.New("%s is not supported", snapshotterVariable+"="+snapshotter).Next("Unset it. Nodes keep their images in overlays, also under a rootless engine.")
	}
	notes, err := file.apply(&request)
	for _, note := range notes {
		p.env.UI.Info("%s", note)
	}
	return request, err
}

const snapshotterVariable = "KIND_EXPERIMENTAL_CONTAINERD_SNAPSHOTTER"

// chooseEngine settles the driver and the network, whose name each engine has its own variable for.
func chooseEngine(ctx context.Context, request *spec.Start) error {
	driver, err := provider()
	if err != nil {
		return err
	}
	if usual := request.Driver.Value; driver == "" && usual.Can().OwnMachines {
		driver = usual
	}
	variableOf := func(d profile.Driver) string { return "KIND_EXPERIMENTAL_" + strings.ToUpper(string(d)) + "_NETWORK" }
	if driver == "" && os.Getenv(variableOf(profile.Docker))+os.Getenv(variableOf(profile.Podman)) != "" {
		found, err := engine.Detect(ctx, "")
		if err != nil {
			return err
		}
		driver = found.Name
	}
	request.Driver, request.SSH = given("KIND_EXPERIMENTAL_PROVIDER", driver), spec.Login{}
	request.SharedNetwork, err = parsed(variableOf(driver), cmp.Or(os.Getenv(variableOf(driver)), "kind"), spec.ParseNetworkName)
	return err
}

// inKindsWords replaces the advice that names flags which kind lacks.
func inKindsWords(err error) error {
	if fault.Is(err, fault.NameTaken) || fault.Is(err, fault.ContextTaken) {
		return fault.From(err).Next("It may belong to a cluster of the real kind, which dozekube never touches. Delete that with the real kind, or choose another --name.")
	}
	return err
}

// given is a value from kind's command line, variables or file, which errors call label.
func given[T any](label string, value T) spec.Given[T] {
	return spec.Given[T]{Value: value, Name: label, Source: spec.FromFile}
}

func parsed[T any](label, text string, parse func(string) (T, error)) (spec.Given[T], error) {
	value, err := parse(text)
	if err != nil {
		return spec.Given[T]{}, fault.BadValue.Wrap(err, "%s", label)
	}
	return given(label, value), nil
}
