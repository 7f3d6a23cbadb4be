// Package usage holds the operations on all that a home takes up: measuring it, and freeing what can be had again.
package usage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dozekube/dozekube/pkg/internal/base/layerstore"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

// Usage is the output of `usage -o json`. Fields are only ever added.
type Usage struct {
	Clusters, Spares []Cluster
	Snapshots        Snapshots
	Caches           []Cache
	// DiskBytes and MemoryBytes are the sums of all the above.
	DiskBytes, MemoryBytes int64
}

// Cluster is what one profile's nodes take up.
type Cluster struct {
	Name, State            string
	DiskBytes, MemoryBytes int64
	// Error is why some of it could not be measured.
	Error string `json:",omitempty"`
}

// Snapshots is the store of all profiles' snapshots.
type Snapshots struct {
	Count     int
	DiskBytes int64
}

// CacheName names what clusters share.
type CacheName string

// The caches.
const (
	Layers     CacheName = "layers"
	Images     CacheName = "images"
	Downloads  CacheName = "downloads"
	NodeImages CacheName = "node-images"
)

// Cache is the size of one, or of what has been freed in it.
type Cache struct {
	Name      CacheName
	DiskBytes int64
}

// Measure wakes no cluster and starts none.
func Measure(ctx context.Context, env operation.Env) (*Usage, error) {
	names, err := profile.List(env.Dirs)
	if err != nil {
		return nil, err
	}
	store := operation.Target{Env: env}.Snapshots()
	saved, err := store.List("")
	if err != nil {
		return nil, err
	}
	clusters := make([]Cluster, len(names))
	var measuring sync.WaitGroup
	for i, name := range names {
		measuring.Go(func() { clusters[i] = measureCluster(ctx, operation.Target{Env: env, Name: name}) })
	}
	u := &Usage{Clusters: []Cluster{}, Spares: []Cluster{}, Snapshots: Snapshots{len(saved), store.DiskBytes()}, Caches: []Cache{
		{Layers, layerstore.At(env.Dirs.Layers()).Size()},
		{Images, folderBytes(imagecache.Dir(env.Dirs))},
		{Downloads, folderBytes(env.Dirs.Cache)},
		{NodeImages, nodeImageBytes(ctx)},
	}}
	measuring.Wait()

	u.DiskBytes = u.Snapshots.DiskBytes
	for _, c := range u.Caches {
		u.DiskBytes += c.DiskBytes
	}
	for _, c := range clusters {
		u.DiskBytes, u.MemoryBytes = u.DiskBytes+c.DiskBytes, u.MemoryBytes+c.MemoryBytes
		if runs.Open(env.Dirs).IsSpare(c.Name) {
			u.Spares = append(u.Spares, c)
		} else {
			u.Clusters = append(u.Clusters, c)
		}
	}
	return u, ctx.Err()
}

func measureCluster(ctx context.Context, t operation.Target) Cluster {
	c := Cluster{Name: t.Name, State: "Unknown"}
	var disk atomic.Int64
	disk.Store(folderBytes(t.Dirs.Profile(t.Name)))
	err := t.Read(func(o *operation.Operation) error {
		s := status.Inspect(ctx, o.Session)
		c.State, c.MemoryBytes = s.Summary(), s.AutoPause.MemoryBytes
		return o.EachNode(func(n *session.Node) error {
			size, err := nodeBytes(ctx, o, n)
			disk.Add(size)
			return err
		})
	})
	if c.DiskBytes = disk.Load(); err != nil {
		c.Error = err.Error()
	}
	return c
}

func nodeBytes(ctx context.Context, o *operation.Operation, n *session.Node) (int64, error) {
	conn, down := n.Conn(ctx)
	if !o.Profile.Driver.Can().OwnMachines {
		if down != nil {
			return 0, down
		}
		return bytesOn(ctx, conn, layout.DataDir, layout.OptDir, layout.KubeletDir)
	}
	if state, err := o.Driver.State(ctx, n.Node); err != nil || state == driver.Nonexistent {
		return 0, err
	}
	var volume int64
	var err error
	if down == nil {
		volume, err = bytesOn(ctx, conn, "/var")
	} else {
		volume, err = container.VolumeBytes(ctx, container.Options{Dirs: o.Dirs, Profile: o.Profile}, n.Node)
	}
	rest, restErr := container.ContainerBytes(ctx, o.Profile, n.Node)
	return volume + rest, errors.Join(err, restErr)
}

// bytesOn leaves out other file systems. Given several paths, du counts a volume once though it is also mounted
// in a pod's folder. It fails when a file goes while it counts, and its total holds all the same.
func bytesOn(ctx context.Context, node remote.Runner, dirs ...string) (size int64, err error) {
	out, err := remote.Output(ctx, node, "du -scxB1 "+remote.Quote(dirs...)+" /dev/null 2>/dev/null | tail -n 1")
	if err == nil {
		_, err = fmt.Sscan(strings.TrimSpace(string(out)), &size)
	}
	return size, err
}

// folderBytes leaves out what cannot be read.
func folderBytes(dir string) (total int64) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func nodeImageBytes(ctx context.Context) (total int64) {
	for _, e := range engines(ctx) {
		images, _ := container.Images(ctx, e) // The engine has just answered.
		for _, image := range images {
			total += image.Size
		}
	}
	return total
}

// engines are those that answer.
func engines(ctx context.Context) (found []*engine.Engine) {
	for _, name := range []profile.Driver{profile.Docker, profile.Podman} {
		if e, err := engine.Detect(ctx, name); err == nil {
			found = append(found, e)
		}
	}
	return found
}
