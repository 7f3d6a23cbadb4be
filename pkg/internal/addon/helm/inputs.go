package helm

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Inputs are what a revision is made from, as far as a revision records it.
type Inputs struct {
	// Chart stands for the chart's name, version and templates.
	Chart string
	// Archive is the digest of the whole chart. A revision does not have it.
	Archive string
	// Defaults are the chart's own values, and Values those that Helm was given.
	Defaults, Values chart.Values
	version          string
	// hasSubcharts is known only of a revision, which does not store them.
	hasSubcharts bool
}

// Inputs are those that a revision of the release would have.
func (r Release) Inputs() Inputs {
	return Inputs{Chart: chartDigest(r.Chart.Metadata, r.Chart.Files), Archive: r.Chart.Digest(), Defaults: r.Chart.Defaults(), Values: r.Values}
}

func chartDigest(metadata chart.Metadata, files map[string][]byte) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(name, "templates/") {
			// Helm drops the byte-order mark as it loads a file.
			fmt.Fprintf(hash, "%q %q\n", name, bytes.TrimPrefix(files[name], []byte("\uFEFF")))
		}
	}
	return fmt.Sprintf("%s %s %x", metadata.Name, metadata.Version, hash.Sum(nil))
}

// HasChartOf reports whether in has the same chart as other. With --reuse-values, Helm stores the
// values among the defaults, and it adds those of subcharts, so neither is a difference.
func (in Inputs) HasChartOf(other Inputs) bool {
	return in.Chart == other.Chart && !slices.ContainsFunc(other.Defaults.Changes(in.Defaults), func(path chart.Path) bool {
		for n := range path {
			if _, isMap := in.Values.At(path[:n+1]).(map[string]any); in.Values.Has(path[:n+1]) && (!isMap || n+1 == len(path)) {
				return false
			}
		}
		return other.Defaults.At(path) != nil || in.Defaults.At(path) != nil && !in.hasSubcharts
	})
}

// storedInputs is the part of a revision's JSON that holds its chart and its values.
type storedInputs struct {
	Config   chart.Values
	Manifest string
	Chart    struct {
		Metadata         json.RawMessage
		Values           chart.Values
		Schema           []byte
		Templates, Files []struct {
			Name string
			Data []byte
		}
	}
}

func (s storedInputs) files() map[string][]byte {
	files := map[string][]byte{}
	for _, f := range slices.Concat(s.Chart.Templates, s.Chart.Files) {
		files[f.Name] = f.Data
	}
	return files
}

func (r *Revision) inputs() (s storedInputs, in Inputs, err error) {
	if err := r.unmarshal(&s); err != nil {
		return s, in, err
	}
	var metadata struct {
		chart.Metadata
		Dependencies []any
	}
	err = json.Unmarshal(s.Chart.Metadata, &metadata)
	return s, Inputs{
		Chart: chartDigest(metadata.Metadata, s.files()), Defaults: s.Chart.Values, Values: s.Config, version: metadata.Version,
		hasSubcharts: len(metadata.Dependencies) > 0 || strings.Contains(s.Manifest, "# Source: "+metadata.Name+"/charts/"),
	}, err
}

// Inputs decodes them.
func (r *Revision) Inputs() (Inputs, error) {
	_, in, err := r.inputs()
	return in, err
}

// Version is that of a revision's chart.
func (in Inputs) Version() string { return in.version }

// Chart packs the revision's chart again. It returns nil for one with subcharts.
func (r *Revision) Chart() (*chart.Archive, error) {
	s, in, err := r.inputs()
	if err != nil || in.hasSubcharts {
		return nil, err
	}
	// A secret that --reuse-values has put among the defaults is no part of the chart.
	defaults := chart.Secrets{}.Replace(in.Defaults, func(secret chart.Secret) any {
		if in.Values.At(secret.Path) == secret.Value {
			return ""
		}
		return secret.Value
	})
	files := s.files()
	var metadataErr error
	files[chart.MetadataFile], metadataErr = yaml.JSONToYAML(s.Chart.Metadata)
	if files["values.yaml"], err = yaml.JSONToYAML(defaults.JSON()); cmp.Or(metadataErr, err) != nil {
		return nil, cmp.Or(metadataErr, err)
	}
	if len(s.Chart.Schema) > 0 {
		files["values.schema.json"] = s.Chart.Schema
	}
	return chart.Pack(files)
}

// Maker says whose command has made a revision.
type Maker int

// The makers. A revision of the user's has the labels of an earlier one, so they do not tell.
const (
	ByAddon Maker = iota
	ByUser
	// ByRollback is a copy of one of the addon's revisions, for which either may have asked.
	ByRollback
)

// Maker looks for the label that the post-renderer gives the objects.
func (r *Revision) Maker() (Maker, error) {
	contents, err := r.Contents()
	switch {
	case r.Digest == "" || slices.ContainsFunc(contents.Objects, func(o *Object) bool { return o.GetLabels()[layout.AddonLabel] != r.Name }):
		return ByUser, err
	case strings.HasPrefix(contents.description, "Rollback to "):
		return ByRollback, err
	}
	return ByAddon, err
}
