package bundle

import (
	"archive/zip"
	"bytes"
	"context"
	"io"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

var helmVersion = pins.Get("helm").Version

func helmRelease(goos, arch string) release {
	program, extension := "helm", ".tar.gz"
	if goos == "windows" {
		program, extension = "helm.exe", ".zip"
	}
	address := "get.helm.sh/helm-" + helmVersion + "-" + goos + "-" + arch + extension
	return release{project: "helm", version: helmVersion, address: address, checksums: address + ".sha256", archive: true, programs: []string{program}}
}

// Helm returns the path of a Helm for this machine. A cached stand-in serves without a try at the network.
func Helm(ctx context.Context, o Options) (string, error) {
	return helm(ctx, o, runtime.GOOS, runtime.GOARCH)
}

func helm(ctx context.Context, o Options, goos, arch string) (string, error) {
	r := helmRelease(goos, arch)
	official, standIn := partSets(o.Dirs, goos, arch)
	path := official.program(r, r.programs[0])
	switch substitute := standIn.program(r, r.programs[0]); {
	case cache.Has(path):
		return path, nil
	case cache.Has(substitute) && !o.OfficialOnly:
		return substitute, nil
	case o.Offline:
		return "", fault.PartsMissing.New("the cache in %s lacks %s", o.Dirs.Cache, r.project+" "+r.version)
	}
	step := o.UI.Step("Downloading Helm %s", r.version)
	client, err := o.client(step.Progress)
	if err != nil {
		return "", step.End(err)
	}
	defer client.Close()
	err = step.End(cache.Fill(ctx, []string{path}, func() error {
		return client.File(ctx, r.address, r.checksums, path+".part", func(file io.Reader) error {
			if goos == "windows" {
				return unzip(file, goos+"-"+arch+"/"+r.programs[0], path)
			}
			return unpack(file, r.programs, []string{path})
		})
	}))
	switch {
	case err == nil:
		return path, nil
	case fault.From(err).Kind == fault.Download:
		return "", fault.From(err).Next("Check the network and HTTPS_PROXY, or make a stand-in by running make bundle in dozekube's source folder.")
	}
	return "", err
}

// unzip caches one file of a zip archive.
func unzip(archive io.Reader, name, path string) error {
	data, err := io.ReadAll(archive)
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	file, err := files.Open(name)
	if err != nil {
		return fault.Download.New("the archive has no %s", name)
	}
	defer file.Close()
	return cache.Copy(path, file)
}

// ChartPaths returns where the cache keeps one version of the chart at an address, and where its stand-in.
func ChartPaths(dirs home.Dirs, address, version string) (official, standIn string) {
	_, place, _ := strings.Cut(address, "://")
	file := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) {
			return '+'
		}
		return r
	}, place+"="+version) + ".tgz"
	_, substitutes := partSets(dirs, runtime.GOOS, runtime.GOARCH)
	return filepath.Join(dirs.Cache, "official", "charts", file), filepath.Join(substitutes.dir, "charts", place[strings.LastIndex(place, "/")+1:]+"-"+version+".tgz")
}
