package bundle

import (
	"compress/bzip2"
	"context"
	"io"
	"runtime"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
)

var resticVersion = pins.Get("restic").Version[1:]

// Restic returns the path of a restic for this machine. No cluster needs it until it has a snapshot.
func Restic(ctx context.Context, o Options) (string, error) {
	o.Arch = runtime.GOARCH
	if runtime.GOOS == "windows" {
		o.Arch = "amd64" // There is no other build, and Windows on Arm runs it.
	}
	part, err := restic(ctx, o, runtime.GOOS)
	return part.Source, err
}

// NodeRestic returns a restic for a node.
func NodeRestic(ctx context.Context, o Options) (Part, error) { return restic(ctx, o, "linux") }

func restic(ctx context.Context, o Options, goos string) (Part, error) {
	folder := "github.com/restic/restic/releases/download/v" + resticVersion + "/"
	build := "restic_" + resticVersion + "_" + goos + "_" + o.Arch
	r := release{
		project: "restic", version: "v" + resticVersion, address: folder + build + ".bz2", checksums: folder + "SHA256SUMS", programs: []string{"restic"},
		extract: func(file io.Reader, path string) error { return cache.Copy(path, bzip2.NewReader(file)) },
	}
	if goos == "windows" {
		r.address, r.programs = folder+build+".zip", []string{"restic.exe"}
		r.extract = func(file io.Reader, path string) error { return unzip(file, build+".exe", path) }
	}
	want := request{title: "restic " + resticVersion, releases: []release{r}}
	b := want.cachedStandIn(o, goos)
	if b == nil {
		var err error
		if b, err = want.fill(ctx, o, goos); fault.Is(err, fault.PartsMissing) {
			return Part{}, fault.From(err).Next("Run the command with a network and without --offline, or run make bundle in dozekube's source folder.")
		} else if err != nil {
			return Part{}, err
		}
	}
	return b.Parts[0], nil
}
