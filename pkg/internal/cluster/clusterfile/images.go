package clusterfile

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Image is an item of images: a name, an archive, or a Build.
type Image struct {
	// shown is for a file that is written, and node is the item in one that is read.
	shown any
	node  *yaml.Node
}

// Build is an image that comes from a folder.
type Build struct {
	Name       Text             `yaml:"name" doc:"Name and tag of the image."`
	Build      Text             `yaml:"build" doc:"Folder to build."`
	Dockerfile Text             `yaml:"dockerfile,omitempty" doc:"Dockerfile to use, relative to that folder."`
	Target     Text             `yaml:"target,omitempty" doc:"Stage to build."`
	Args       map[string]*Text `yaml:"args,omitempty" doc:"Values of the Dockerfile's ARGs. One with no value takes that of the variable of its name."`
}

// UnmarshalYAML leaves the item to readImages.
func (i *Image) UnmarshalYAML(n *yaml.Node) error {
	i.node = n
	return nil
}

// MarshalYAML writes a text or a Build.
func (i Image) MarshalYAML() (any, error) { return i.shown, nil }

// ListedImages are the file's images. f may be nil.
func (f *File) ListedImages() []profile.Image {
	if f == nil {
		return nil
	}
	return f.images
}

func (f *File) readImages() error {
	seen := map[string]bool{}
	for _, item := range f.Images {
		var listed profile.Image
		var err error
		if item.node.Kind == yaml.ScalarNode {
			listed, err = f.readImage(item.node.Value)
		} else {
			var build Build
			if err := textfile.UnmarshalNode(f.name, item.node, &build); err != nil {
				return err
			}
			listed, err = f.readBuild(build)
		}
		key := listed.Archive
		if err == nil && key == "" {
			key, err = image.FullName(listed.Name)
		}
		if err == nil && seen[key] {
			err = fault.BadFile.New("%s is given twice", listed)
		}
		if err != nil {
			return textfile.At(f.name, item.node.Line, err)
		}
		seen[key], f.images = true, append(f.images, listed)
	}
	return nil
}

func (f *File) readImage(text string) (profile.Image, error) {
	path := filepath.Clean(f.resolve(text))
	if !image.IsArchive(text, path) {
		return profile.Image{Name: text}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return profile.Image{}, fault.BadFile.Wrap(err, "cannot read %s", path).Next("Make the archive with: docker save -o FILE NAME:TAG")
	} else if info.IsDir() {
		return profile.Image{}, needsName(text)
	}
	return profile.Image{Archive: path}, nil
}

func needsName(folder string) error {
	return fault.BadFile.New("an image to build needs a name and a folder").Next("Write it as: %s", "{name: NAME:TAG, build: "+cmp.Or(folder, "FOLDER")+"}")
}

func (f *File) readBuild(b Build) (profile.Image, error) {
	if b.Name == "" || b.Build == "" {
		return profile.Image{}, needsName(string(b.Build))
	}
	listed := profile.Image{Name: string(b.Name), Build: filepath.Clean(f.resolve(string(b.Build))), Target: string(b.Target)}
	for _, key := range slices.Sorted(maps.Keys(b.Args)) {
		if value := b.Args[key]; value != nil {
			listed.Args = append(listed.Args, key+"="+string(*value))
		} else if _, _, err := f.follow(fromEnv, key); err != nil {
			return listed, err
		} else {
			listed.Args = append(listed.Args, key) // The engine reads the variable, so no process has it among its arguments.
		}
	}
	if _, err := os.ReadDir(listed.Build); err != nil {
		return listed, fault.BadFile.Wrap(err, "cannot read %s", listed.Build)
	}
	if b.Dockerfile == "" {
		return listed, nil
	}
	if listed.Dockerfile = string(b.Dockerfile); !filepath.IsAbs(listed.Dockerfile) {
		listed.Dockerfile = filepath.Join(listed.Build, listed.Dockerfile)
	}
	if _, err := os.Stat(listed.Dockerfile); err != nil {
		return listed, fault.BadFile.Wrap(err, "cannot read %s", listed.Dockerfile)
	}
	return listed, nil
}

func (e *Exporter) images() (items []Image) {
	for _, listed := range e.Profile.Listed.Images {
		if listed.Archive != "" {
			items = append(items, Image{shown: e.path(listed.Archive)})
			continue
		} else if listed.Build == "" {
			items = append(items, Image{shown: listed.Name})
			continue
		}
		b := Build{Name: Text(listed.Name), Build: e.path(listed.Build), Dockerfile: Text(listed.Dockerfile), Target: Text(listed.Target), Args: map[string]*Text{}}
		if inner, err := filepath.Rel(listed.Build, listed.Dockerfile); err == nil {
			b.Dockerfile = Text(filepath.ToSlash(inner))
		}
		for _, arg := range listed.Args {
			key, value, given := strings.Cut(arg, "=")
			if b.Args[key] = new(Text(value)); !given || (redact.Value{Keys: []string{key}, Text: value}).IsSecret() {
				b.Args[key], e.references[profile.Reference{Variable: key}] = nil, value
			}
		}
		items = append(items, Image{shown: b})
	}
	return items
}

// imageFacts leave out how an image is built, which may hold a secret.
func (e *Exporter) imageFacts(facts map[string]fact) {
	for _, listed := range e.Profile.Listed.Images {
		digest := strings.TrimPrefix(e.Profile.Listed.ImageDigests[listed.String()], "sha256:")
		shown := digest[:min(len(digest), image.ShortID)]
		if listed.Build != "" {
			shown = strings.TrimSpace(listed.Build + " " + shown)
		}
		facts["images."+listed.String()] = fact{shown: shown, exact: fmt.Sprintf("%#v %s", listed, digest)}
	}
}
