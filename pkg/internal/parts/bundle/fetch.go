package bundle

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
)

// job is one download and the cached files that come of it.
type job struct {
	paths []string
	run   func(context.Context, *download.Client) error
	// optional says that the other jobs are still of use if this one fails.
	optional bool
}

// download puts on the official partSet what it lacks, all at once.
func (w request) download(ctx context.Context, o Options, s partSet) error {
	jobs := slices.DeleteFunc(w.jobs(s, o.ImageRepository), func(j job) bool { return cache.Has(j.paths...) })
	if len(jobs) == 0 {
		return nil
	}
	var step *ui.Step
	if w.title != "" {
		step = o.UI.Step("Downloading %s", w.title)
	} else {
		step = o.UI.Step("Downloading the parts of Kubernetes %s for %s", o.KubernetesVersion, o.Arch)
	}
	client, err := o.client(step.Progress)
	if err != nil {
		return step.End(err)
	}
	defer client.Close()
	client.HubMirror = o.HubMirror

	required, ctx := errgroup.WithContext(ctx)
	optional := make([]error, len(jobs))
	for i, j := range jobs {
		required.Go(func() error {
			err := cache.Fill(ctx, j.paths, func() error { return j.run(ctx, client) })
			if j.optional {
				optional[i], err = err, nil
			}
			return err
		})
	}
	if err := required.Wait(); err != nil {
		return step.End(err)
	}
	return step.End(cmp.Or(optional...))
}

func (w request) jobs(s partSet, repository string) []job {
	var jobs []job
	for _, r := range w.releases {
		var paths []string
		for _, name := range r.programs {
			paths = append(paths, s.program(r, name))
		}
		jobs = append(jobs, job{paths: paths, run: func(ctx context.Context, c *download.Client) error {
			return c.File(ctx, r.address, r.checksums, paths[0]+".part", func(file io.Reader) error {
				if r.extract != nil {
					return r.extract(file, paths[0])
				}
				if r.archive {
					return unpack(file, r.programs, paths)
				}
				return cache.Copy(paths[0], file)
			})
		}})
	}
	for i, ref := range slices.Concat(w.images, w.extras) {
		jobs = append(jobs, job{paths: []string{s.image(ref)}, optional: i >= len(w.images), run: func(ctx context.Context, c *download.Client) error {
			return c.Image(ctx, copyIn(repository, ref), s.arch, ref, func(write func(io.Writer) error) error { return cache.Write(s.image(ref), write) })
		}})
	}
	return append(jobs, w.more...)
}

// copyIn names a repository's copy of an image of registry.k8s.io. As kubeadm has it, such copies lie side by side, with no folders.
func copyIn(repository, ref string) string {
	if repository == "" || !strings.HasPrefix(ref, "registry.k8s.io/") {
		return ref
	}
	return repository + "/" + path.Base(ref)
}

// unpack caches each named program of a gzipped tar at its path, from whichever
// folder the archive has it in. The archive's own paths are never written to.
func unpack(archive io.Reader, names, paths []string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	left := slices.Clone(names)
	for entries := tar.NewReader(unzipped); len(left) > 0; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return fault.Download.New("the archive has no %s", left[0])
		}
		if err != nil {
			return err
		}
		name := path.Base(header.Name)
		if i := slices.Index(left, name); i >= 0 && header.Typeflag == tar.TypeReg {
			if err := cache.Copy(paths[slices.Index(names, name)], entries); err != nil {
				return err
			}
			left = slices.Delete(left, i, i+1)
		}
	}
	return nil
}
