// Package throwaway holds the operations on the clusters of `run`, which are used once and then deleted.
package throwaway

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/fingerprint"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Request is what a run asks for.
type Request struct {
	Start spec.Start
	// Typed are the settings of Start as the user has spelt them, without those from File.
	Typed []string
	// File may be nil. Fetch reads its addons, which is too slow for a run that can take a spare.
	File  *clusterfile.File
	Fetch func(context.Context) (*clusterfile.Request, error)

	// Spares is how many are to be left. Unless it is given, those that exist stay.
	Spares   spec.Given[int]
	Lifetime time.Duration
	// Transient has the cluster's snapshots deleted with it.
	Transient bool
	// StartKeeper starts a process that calls Keep with this same request. It returns once that has its role.
	StartKeeper func(name string) error
}

// Kubeconfig is the only file that knows the cluster of a run.
func Kubeconfig(t operation.Target) string {
	return filepath.Join(t.Dirs.Profile(t.Name), "run.kubeconfig")
}

// For is the request of start that makes a run's cluster.
func (r Request) For(t operation.Target) spec.Start {
	start := r.Start
	start.Kubeconfig, start.KeepContext = spec.Given[string]{Value: Kubeconfig(t), Source: spec.FromFlag}, spec.Given[bool]{}
	start.Names = spec.Names{} // Like the profile's name, those in a cluster file are for the one cluster that start makes.
	return start
}

func (r Request) start(ctx context.Context, t operation.Target) error {
	file, err := r.Fetch(ctx)
	if err != nil {
		return err
	}
	return cluster.Start(ctx, t, r.For(t), file)
}

// checkSpares refuses a request of which two clusters cannot exist at once.
func (r Request) checkSpares(name string) error {
	if r.Spares.Value == 0 {
		return nil
	}
	p, err := r.Start.NewProfile(name)
	if err != nil {
		return err
	}
	if !p.Driver.Can().OwnMachines {
		return fault.Usage.New("%s is only for the docker and podman drivers", r.Spares.Label())
	}
	if fixed := spec.FixedPorts(p); len(fixed) > 0 {
		return fault.Usage.New("a spare cannot share port %s with the cluster in use", fixed[0]).Next("Give 0 for the port of this machine, or leave out %s.", r.Spares.Label())
	}
	return nil
}

// engineVariables say which engine a cluster is made in.
var engineVariables = []string{"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"}

// identify comes before every use of a spare, so it must be quick.
func (r Request) identify(ctx context.Context, t operation.Target) (id runs.Identity, err error) {
	request, content := fingerprint.New(), fingerprint.New()
	request.Text(r.Typed...)
	if r.File != nil {
		request.Text(r.File.Place())
		content.Text(r.File.Place())
		if err := r.File.Fingerprint(ctx, content, source.Options{Dirs: t.Dirs, UI: t.UI, Offline: t.Offline}); err != nil {
			return id, err
		}
	}
	start := r.For(operation.Target{})
	start.WaitTimeout = spec.Given[time.Duration]{}
	settings, err := json.Marshal(start)
	if err != nil {
		return id, err
	}
	content.Text(string(settings), strconv.FormatBool(t.Offline))
	content.Text(bundle.ProxyEnv("")...)
	for _, name := range engineVariables {
		content.Text(os.Getenv(name))
	}
	for _, path := range []string{t.Program, t.Dirs.Files(), t.Dirs.Certs(), imagecache.Dir(t.Dirs)} {
		content.Tree(path)
	}
	catalog := addon.Open(t.Dirs)
	for _, name := range catalog.Names() {
		// What the file gives a source for does not come from the home, though a start leaves a copy there.
		if !catalog.IsBuiltIn(name) && (r.File == nil || r.File.Addons[name].Source == "") {
			content.Text(name)
			content.Tree(filepath.Join(t.Dirs.Addons(), name))
		}
	}
	p, err := start.NewProfile(t.Name)
	if err != nil {
		return id, err
	}
	// An archive has gone in with the file that names it, and without being read.
	loaded, err := images.Digest(ctx, t.Env, p.Driver, slices.DeleteFunc(slices.Clone(start.Images), func(i profile.Image) bool { return i.Archive != "" }))
	if err != nil {
		return id, err
	}
	content.Text(loaded)
	_, mounts := p.Sharing().All()
	for _, text := range mounts { // A node goes on seeing a folder that has been replaced.
		mount, _ := spec.ParseMount(text)
		content.Place(mount.Host)
	}
	if from := start.FromSnapshot.Value; from != "" {
		if snap, err := t.Snapshots().Find(t.Name, from); err == nil {
			content.Text(snap.Profile.ID, snap.Created.Format(time.RFC3339Nano))
		} else {
			content.File(from)
		}
	}
	return runs.Identity{Request: request.String(), Content: content.String()}, nil
}
