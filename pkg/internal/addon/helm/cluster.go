package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/forward"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// FieldManager is the name under which Helm applies objects.
const FieldManager = "helm"

// Cluster is Helm at work on one cluster. It is safe for concurrent use on different releases.
type Cluster struct {
	program *Program
	kube    *kube.Client
	// dir is private, and goes with the cluster, so that a killed command leaves no key lying about.
	dir string
	// postRenderer is the path of a program that has PostRenderCommand.
	postRenderer string
}

// On returns Helm for a cluster. It may keep files in dir. postRenderer is the path of a dozekube binary.
func (p *Program) On(k *kube.Client, dir, postRenderer string) *Cluster {
	return &Cluster{program: p, kube: k, dir: dir, postRenderer: postRenderer}
}

// Change is a new revision of a release.
type Change struct {
	Release
	Stamp Stamp
	// Digest stands for all the rest, and is stored with the revision.
	Digest string
	// Install is set if no earlier revision got through the chart's install hooks.
	Install bool
}

// Apply returns when the chart's hooks have run and its objects are applied. They may not be ready yet.
func (c *Cluster) Apply(ctx context.Context, change Change) error {
	return c.run(ctx, change.Name, change.Namespace, func(dir folder) (call, error) {
		args := []string{"upgrade", "--reset-values"}
		if change.Install {
			args = []string{"install", "--replace"}
		}
		run, err := change.call(dir, append(args, "--post-renderer="+pluginName, "--server-side=true", "--force-conflicts",
			"--labels="+layout.AddonLabel+"="+change.Name+","+digestLabel+"="+change.Digest)...)
		if err == nil {
			run.env, err = change.Stamp.install(dir, c.postRenderer)
		}
		return run, err
	})
}

// RollBack makes a new revision that is a copy of an earlier one. It leaves the omitted fields as they are.
func (c *Cluster) RollBack(ctx context.Context, to *Revision, omissions []apply.Omission) (err error) {
	if err := c.protect(ctx, to); err != nil {
		return err
	}
	if len(omissions) > 0 {
		whole, _ := to.Contents() // protect has read it.
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), completeTime)
			defer cancel()
			fill := func(objects []*Object) { apply.Fill(objects, omissions, whole.Objects) }
			err = cmp.Or(err, c.editManifest(ctx, to, fill), c.Complete(ctx, to, omissions, whole.Objects))
		}()
		if err := c.editManifest(ctx, to, func(objects []*Object) { apply.Omit(objects, omissions) }); err != nil {
			return err
		}
	}
	return c.run(ctx, to.Name, to.Namespace, func(folder) (call, error) {
		return call{args: []string{"rollback", to.Name, strconv.Itoa(to.Number), "--server-side=true", "--force-conflicts"}}, nil
	})
}

// Removal says how to uninstall.
type Removal struct {
	// Hooks runs the chart's delete hooks.
	Hooks bool
	// Foreground keeps each workload until its pods have gone.
	Foreground bool
}

// Uninstall deletes a release and its history, but not the objects for which IsKept holds. It waits only for hooks.
func (c *Cluster) Uninstall(ctx context.Context, last *Revision, how Removal) error {
	if err := c.protect(ctx, last); err != nil {
		return err
	}
	return c.run(ctx, last.Name, last.Namespace, func(folder) (call, error) {
		args := []string{"uninstall", last.Name, "--ignore-not-found", "--no-hooks=" + strconv.FormatBool(!how.Hooks)}
		if how.Foreground {
			args = append(args, "--cascade=foreground")
		}
		return call{args: args}, nil
	})
}

func (c *Cluster) run(ctx context.Context, release, namespace string, prepare func(folder) (call, error)) error {
	_, err := c.output(ctx, release, namespace, prepare)
	return err
}

func (c *Cluster) output(ctx context.Context, release, namespace string, prepare func(folder) (call, error)) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dir := folder(filepath.Join(c.dir, "releases", release))
	defer dir.remove()
	config, err := c.kubeconfig(ctx)
	if err == nil {
		err = dir.write("kubeconfig", config)
	}
	if err != nil {
		return nil, err
	}
	run, err := prepare(dir)
	if err != nil {
		return nil, err
	}
	run.args = append(run.args, "--namespace="+namespace)
	if deadline, ok := ctx.Deadline(); ok {
		// The caller's own deadline comes first, since it can say more about the cause.
		run.args = append(run.args, "--timeout="+(time.Until(deadline).Round(time.Second)+time.Minute).String())
	}
	run.env = append(run.env, "KUBECONFIG="+dir.path("kubeconfig"), "KUBECACHEDIR="+filepath.Join(c.dir, "cache"), "NO_PROXY=*", "no_proxy=*", "HELM_QPS=1000", "HELM_BURST_LIMIT=1000")
	return c.program.run(ctx, run)
}

// kubeconfig leads Helm the way that this program's own client takes. It works until ctx ends.
func (c *Cluster) kubeconfig(ctx context.Context) ([]byte, error) {
	config := c.kube.Config
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	name := server.Hostname()
	if config.Dial != nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		target := server.Host
		server.Host = listener.Addr().String()
		dial := func(ctx context.Context) (net.Conn, error) { return config.Dial(ctx, "tcp", target) }
		// Helm reports a connection that fails.
		go func() { _ = forward.Serve(ctx, listener, dial, func(error) {}) }()
	}
	type fields = map[string]any
	const entry = "dozekube"
	return json.Marshal(fields{
		"apiVersion": "v1", "kind": "Config", "current-context": entry,
		"contexts": []fields{{"name": entry, "context": fields{"cluster": entry, "user": entry}}},
		"clusters": []fields{{"name": entry, "cluster": fields{"server": server.String(), "tls-server-name": name, "certificate-authority-data": config.CAData}}},
		"users":    []fields{{"name": entry, "user": fields{"client-certificate-data": config.CertData, "client-key-data": config.KeyData}}},
	})
}
