//go:build linux

package pulls

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/pkg/labels"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/errdefs"
	"github.com/containerd/platforms"
	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/semaphore"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/layerstore"
)

// sharer moves blobs between the store and containerd.
type sharer struct {
	store      layerstore.Store
	content    content.Store
	leases     leases.Manager
	registries registries
	// patience is how long a pull waits for a store or a registry that does nothing.
	patience time.Duration
}

// share is the sharer's part in one pull.
type share struct {
	*sharer
	image reference.Named
	login *cri.AuthConfig
	lease string
	// progress tells that the work goes on.
	progress chan struct{}
}

// around runs a pull, whose result is the only one that counts.
func (s *sharer) around(ctx context.Context, request *cri.PullImageRequest, pull func() error) error {
	image, err := reference.ParseDockerRef(request.GetImage().GetImage())
	if err != nil {
		return pull()
	}
	ctx = namespaces.WithNamespace(ctx, "k8s.io")
	// The lease keeps containerd from collecting a blob before the pull has come to it.
	lease, err := s.leases.Create(ctx, leases.WithRandomID(), leases.WithExpiration(24*time.Hour))
	if err != nil {
		return pull()
	}
	defer func() {
		_ = s.leases.Delete(context.WithoutCancel(ctx), lease) // Or else it expires.
		go debug.FreeOSMemory()
	}()
	sh := share{sharer: s, image: image, login: request.GetAuth(), lease: lease.ID, progress: make(chan struct{}, 1)}
	began := time.Now()
	sh.try(leases.WithLease(ctx, lease.ID), "take from", sh.supply)
	err = pull()
	sh.try(ctx, "add to", func(ctx context.Context) error { return sh.keep(ctx, began) })
	return err
}

// try gives up work that makes no progress, even if a disk that hangs will not let go of it.
func (s share) try(ctx context.Context, what string, work func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()
	for {
		var err error
		select {
		case <-s.progress:
			continue
		case err = <-ended:
		case <-time.After(s.patience):
			err = context.DeadlineExceeded
		}
		if err != nil {
			log.Printf("%s: cannot %s the store: %v", s.image, what, err)
		}
		return
	}
}

func (s share) progressed() {
	select {
	case s.progress <- struct{}{}:
	default:
	}
}

// watched is a reader whose every read is progress.
type watched struct {
	io.Reader
	progressed func()
}

func (w watched) Read(p []byte) (int, error) {
	w.progressed()
	return w.Reader.Read(p)
}

func (s share) blob(desc ocispec.Descriptor) layerstore.Blob {
	return layerstore.Blob{Registry: reference.Domain(s.image), Digest: desc.Digest, Size: desc.Size}
}

// supply gives containerd what the store has of the image that the name stands for now.
func (s share) supply(ctx context.Context) error {
	if !s.store.HasAnyFrom(reference.Domain(s.image)) {
		return nil
	}
	top, registry, err := s.registries.resolve(ctx, s.image, s.login)
	if err != nil {
		return err
	}
	children := images.LimitManifests(images.FilterPlatforms(images.ChildrenHandler(s.content), platforms.Default()), platforms.Default(), 1)
	return images.Dispatch(ctx, images.HandlerFunc(func(ctx context.Context, desc ocispec.Descriptor) ([]ocispec.Descriptor, error) {
		s.progressed()
		if has, _ := content.Exists(ctx, s.content, desc); !has && s.store.Has(s.blob(desc)) && (desc.Digest == top.Digest || registry.wouldServe(ctx, desc)) {
			if err := s.copyIn(ctx, desc); err != nil {
				log.Printf("%s: cannot take %s from the store: %v", s.image, desc.Digest, err)
			}
		}
		if !images.IsManifestType(desc.MediaType) && !images.IsIndexType(desc.MediaType) {
			return nil, nil
		}
		// A new manifest may name old layers. containerd will not ask for it again.
		if err := remotes.Fetch(ctx, s.content, registry, desc); err != nil && !errdefs.IsAlreadyExists(err) {
			return nil, err
		}
		return children(ctx, desc)
	}), semaphore.NewWeighted(4), top)
}

// copyIn leaves it to containerd to check the digest.
func (s share) copyIn(ctx context.Context, desc ocispec.Descriptor) error {
	file, err := s.store.Open(s.blob(desc))
	if err != nil {
		return err
	}
	defer file.Close()
	// Under a name of its own, a copy that fails leaves nothing for a download to resume.
	ref := s.lease + "-" + desc.Digest.String()
	err = content.WriteBlob(ctx, s.content, ref, watched{file, s.progressed}, desc)
	if err != nil && ctx.Err() == nil {
		_, _ = s.content.Abort(ctx, ref), s.store.Remove(s.blob(desc)) // The download replaces it.
	}
	return err
}

// keep stores what the registry has served since the pull began. A blob that the node had before is no
// proof of that: containerd takes one for any manifest that names it, without asking the registry.
func (s share) keep(ctx context.Context, began time.Time) error {
	var served []ocispec.Descriptor
	err := s.content.Walk(ctx, func(info content.Info) error {
		if !info.CreatedAt.Before(began) && s.isOnlySource(info) {
			served = append(served, ocispec.Descriptor{Digest: info.Digest, Size: info.Size})
		}
		return nil
	})
	for _, desc := range served {
		if !s.store.Has(s.blob(desc)) {
			err = errors.Join(err, s.copyOut(ctx, desc))
		}
	}
	return err
}

// isOnlySource goes by containerd's labels, and is false for what a pull from another registry may have brought at the same time.
func (s share) isOnlySource(info content.Info) bool {
	own := labels.LabelDistributionSource + "." + (&url.URL{Host: reference.Domain(s.image)}).Hostname()
	for key := range info.Labels {
		if strings.HasPrefix(key, labels.LabelDistributionSource) && key != own {
			return false
		}
	}
	return slices.Contains(strings.Split(info.Labels[own], ","), reference.Path(s.image))
}

func (s share) copyOut(ctx context.Context, desc ocispec.Descriptor) error {
	blob, err := s.content.ReaderAt(ctx, desc)
	if err != nil {
		return err
	}
	defer blob.Close()
	// Each read is a call to containerd.
	return s.store.Put(s.blob(desc), bufio.NewReaderSize(watched{content.NewReader(blob), s.progressed}, 1<<20))
}
