// Package e2eframework gives sigs.k8s.io/e2e-framework its clusters from dozekube.
// It is a module of its own, so that dozekube does not depend on that framework.
package e2eframework

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/support"

	"github.com/dozekube/dozekube/pkg/testcluster"
)

// Provider has one cluster at a time, which is deleted when it is destroyed or the process ends.
type Provider struct {
	options testcluster.Options
	version string
	cluster *testcluster.Cluster
}

var _ support.E2EClusterProviderWithImageLoader = (*Provider)(nil)

var errNoCluster = errors.New("the provider has no cluster: create one first")

// NewProvider returns a provider for envfuncs.CreateCluster and its kin.
func NewProvider(options testcluster.Options) *Provider { return &Provider{options: options} }

// Cluster is for what the framework has no word for, such as addons and snapshots. It is nil while there is none.
func (p *Provider) Cluster() *testcluster.Cluster { return p.cluster }

// SetDefaults has nothing to set.
func (p *Provider) SetDefaults() support.E2EClusterProvider { return p }

// WithName leaves the name to the framework, as its key. A cluster gets a new name of its own, so that it can be a spare.
func (p *Provider) WithName(string) support.E2EClusterProvider { return p }

// WithVersion chooses the version of Kubernetes.
func (p *Provider) WithVersion(version string) support.E2EClusterProvider {
	p.version = version
	return p
}

// WithPath names a dozekube to use in place of building one.
func (p *Provider) WithPath(path string) support.E2EClusterProvider {
	p.options.Program = path
	return p
}

// WithOpts applies the framework's options.
func (p *Provider) WithOpts(opts ...support.ClusterOpts) support.E2EClusterProvider {
	for _, apply := range opts {
		apply(p)
	}
	return p
}

// Create starts a cluster or takes a spare, and returns the path of its kubeconfig. args are flags of `dozekube run`.
func (p *Provider) Create(ctx context.Context, args ...string) (kubeconfig string, err error) {
	if p.cluster != nil {
		return "", fmt.Errorf("the provider has cluster %s already: use another provider for a second one", p.cluster.Name())
	}
	options := p.options
	if options.Flags = slices.Concat(options.Flags, args); p.version != "" {
		options.Flags = append(options.Flags, "--kubernetes-version="+p.version)
	}
	p.cluster, err = testcluster.Start(ctx, options)
	return p.GetKubeconfig(), err
}

// CreateWithConfig is Create with a cluster file of dozekube's.
func (p *Provider) CreateWithConfig(ctx context.Context, file string) (kubeconfig string, err error) {
	if file == "" {
		return p.Create(ctx)
	}
	return p.Create(ctx, "--file="+file)
}

// WaitForControlPlane has nothing to wait for: Create returns when a pod can run.
func (p *Provider) WaitForControlPlane(context.Context, klient.Client) error { return nil }

// GetKubeconfig is the path of a file that leads to the cluster alone.
func (p *Provider) GetKubeconfig() string {
	if p.cluster == nil {
		return ""
	}
	return p.cluster.Kubeconfig()
}

// GenerateKubeconfig is GetKubeconfig, since dozekube keeps that file up to date. It takes no arguments.
func (p *Provider) GenerateKubeconfig(args ...string) (string, error) {
	switch {
	case len(args) > 0:
		return "", fmt.Errorf("dozekube has one kind of kubeconfig, and takes no %s", args[0])
	case p.cluster == nil:
		return "", errNoCluster
	}
	return p.GetKubeconfig(), nil
}

// GetKubectlContext names the only context in the kubeconfig.
func (p *Provider) GetKubectlContext() string {
	if p.cluster == nil {
		return ""
	}
	return p.cluster.Name()
}

// KubernetesRestConfig is the administrator's.
func (p *Provider) KubernetesRestConfig() *rest.Config {
	if p.cluster == nil {
		return nil
	}
	return p.cluster.Config()
}

// LoadImage puts an image of Docker or Podman on all nodes. args are flags of `dozekube image load`.
func (p *Provider) LoadImage(ctx context.Context, image string, args ...string) error {
	return p.run(ctx, slices.Concat([]string{"image", "load"}, args, []string{"--", image})...)
}

// LoadImageArchive is LoadImage for a file.
func (p *Provider) LoadImageArchive(ctx context.Context, path string, args ...string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	return p.LoadImage(ctx, path, args...)
}

// ExportLogs writes the output of `dozekube logs` to dozekube.log in a folder.
func (p *Provider) ExportLogs(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return p.run(ctx, "logs", "--file="+filepath.Join(dir, "dozekube.log"))
}

// Destroy has the cluster deleted in the background.
func (p *Provider) Destroy(context.Context) error {
	cluster := p.cluster
	if p.cluster = nil; cluster == nil {
		return nil
	}
	return cluster.Close()
}

func (p *Provider) run(ctx context.Context, args ...string) error {
	if p.cluster == nil {
		return errNoCluster
	}
	if out, err := p.cluster.Command(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("dozekube %s: %w\n%s", args[0], err, out)
	}
	return nil
}
