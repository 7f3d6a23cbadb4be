package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/trust"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// kustomizationFiles are the names that kustomize looks for.
var kustomizationFiles = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func namesKustomization(path string) bool {
	return slices.Contains(kustomizationFiles, filepath.Base(path))
}

func holdsKustomization(r *reading) bool {
	info, err := os.Stat(r.path)
	return slices.ContainsFunc(kustomizationFiles, r.has) || err == nil && !info.IsDir() && namesKustomization(r.path)
}

// readKustomization builds it once. The addon holds the result, and so needs neither the source nor its bases again.
func readKustomization(ctx context.Context, r *reading) (*addon.Addon, addon.Problems, error) {
	dir, err := filepath.Abs(r.path)
	if err = cmp.Or(err, r.checkLinks()); err != nil {
		return nil, nil, fault.BadFile.Wrap(err, "cannot read %s", r.label)
	}
	if !slices.ContainsFunc(kustomizationFiles, r.has) {
		dir = filepath.Dir(dir)
	}
	if r.Offline {
		if remote := firstRemote(dir, map[string]bool{}); remote != "" {
			return nil, nil, fault.AddonFetch.New("cannot fetch %s", Repository{url: remote}).Next("Leave out --offline, or add a folder.")
		}
	}
	manifest, err := r.kustomize(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	return r.wrap(cmp.Or(r.title, filepath.Base(dir)), "kubectl kustomize "+r.label, manifest)
}

// kustomize runs the one in kubectl, which runs no plugins and reads no file outside a kustomization's folder.
func (r *reading) kustomize(ctx context.Context, dir string) ([]byte, error) {
	kubectl, err := bundle.Kubectl(ctx, bundle.Options{Dirs: r.Dirs, UI: r.UI, Offline: r.Offline})
	if err != nil {
		return nil, err
	}
	built := filepath.Join(r.scratch, "built.yaml")
	err = trust.Retry(r.Dirs, func(authorities trust.File) error {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, kubectl, "kustomize", dir, "--output", built)
		// The user's preferences for kubectl could give the command other flags.
		cmd.Env, cmd.Stderr, cmd.WaitDelay = slices.Concat(gitEnvironment(r.Prompt), authorities.Env(), []string{"KUBERC=off"}), &stderr, time.Second
		switch err := cmd.Run(); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && stderr.Len() == 0:
			return fault.LocalFile.Wrap(err, "cannot run %s", kubectl)
		case err != nil:
			return r.kustomizeError(stderr.String())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	file, err := os.Open(built)
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", built)
	}
	defer file.Close()
	return readBounded(r.label, file)
}

// kustomizeError leaves out the warnings before the error, logins, and the place of a clone.
func (r *reading) kustomizeError(stderr string) error {
	if _, text, ok := strings.Cut("\n"+stderr, "\nerror: "); ok {
		stderr = text
	}
	if r.tree != "" {
		stderr = strings.ReplaceAll(stderr, r.tree, ".")
	}
	stderr = regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(stderr, "://")
	err := fault.BadFile.Wrap(errors.New(strings.Join(strings.Fields(stderr), " ")), "cannot build the kustomization in %s", r.label)
	if strings.Contains(stderr, "--enable-helm") {
		return err.Next("Add the chart itself with: dozekube addons add CHART")
	}
	return err
}

// references are the keys of a kustomization that may hold an address.
type references struct {
	Resources, Bases, Components, Crds, Generators, Transformers, Configurations, PatchesStrategicMerge []string
	Patches, PatchesJSON6902, Replacements                                                              []struct{ Path string }
}

// firstRemote finds something that kustomize would download, as it has no switch against that.
func firstRemote(dir string, seen map[string]bool) string {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || seen[dir] {
		return ""
	}
	seen[dir] = true
	var k references
	for _, name := range kustomizationFiles {
		if text, err := textfile.Read(filepath.Join(dir, name)); err == nil {
			_ = yaml.Unmarshal(text, &k) // kustomize says what is wrong with it.
		}
	}
	all := slices.Concat(k.Resources, k.Bases, k.Components, k.Crds, k.Generators, k.Transformers, k.Configurations, k.PatchesStrategicMerge)
	for _, patch := range slices.Concat(k.Patches, k.PatchesJSON6902, k.Replacements) {
		all = append(all, patch.Path)
	}
	for _, entry := range all {
		address := strings.TrimPrefix(entry, "git::")
		if isGitAddress(address) && !strings.HasPrefix(address, "file://") || strings.HasPrefix(address, "github.com") {
			return address
		}
		if remote := firstRemote(filepath.Join(dir, entry), seen); remote != "" {
			return remote
		}
	}
	return ""
}
