package clusterfile

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Exporter writes the file of an existing cluster.
type Exporter struct {
	Dirs    home.Dirs
	UI      *ui.UI
	Catalog *addon.Catalog
	Profile *profile.Profile
	// Dir is the absolute folder of the file. Paths inside it are written relative to it. It may be empty.
	Dir string

	// variables are those that the file reads its secrets from.
	variables []string
}

// Export returns the file, and the variables that it needs. It holds no secret.
func (e Exporter) Export(ctx context.Context) (text []byte, variables []string, err error) {
	c := e.settings()
	if e.Profile.Driver == profile.SSH && len(e.Profile.Nodes) > 1 {
		e.UI.Warn("the file names only the first host. Add the others with: dozekube node add")
	}
	c.Addons = map[string]Addon{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(e.Catalog.Names(), maps.Keys(e.Profile.Addons))))) {
		chosen := e.Profile.Addons[name]
		a, err := e.Catalog.Get(name)
		switch {
		case err != nil && chosen.Enabled != nil && *chosen.Enabled:
			return nil, nil, err
		case err != nil:
		case a.Enabled(e.Profile) != a.OnInNewClusters(), len(chosen.Values)+len(chosen.Images) > 0, a.OnInNewClusters() && !a.BuiltIn:
			if c.Addons[name], err = e.entry(ctx, a); err != nil {
				return nil, nil, err
			}
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(c); err != nil {
		return nil, nil, err
	}
	slices.Sort(e.variables)
	return out.Bytes(), slices.Compact(e.variables), nil
}

// settings is all but the addons.
func (e *Exporter) settings() Cluster {
	p, tuning := e.Profile, e.Profile.Tuning
	c := Cluster{
		APIVersion: APIVersion, Name: Text(p.Name), KubernetesVersion: Text(p.KubernetesVersion), Driver: Text(p.Driver),
		CPUs: unlessZero(p.CPUs), Isolated: unlessZero(p.Isolated), Ports: list(p.Ports),
		ServiceClusterIPRange: unlessZero(p.ServiceCIDR), DNSDomain: Text(p.DNSDomain),
		ListenAddress: unlessZero(tuning.ListenAddress), APIServerPort: unlessZero(tuning.APIPort),
		APIServerIPs: list(tuning.APIServerIPs), APIServerNames: list(tuning.APIServerNames),
		ExtraConfig: list(tuning.ExtraConfig), FeatureGates: list(tuning.FeatureGates),
		InsecureRegistries: list(tuning.InsecureRegistries), RegistryMirrors: list(tuning.RegistryMirrors), ImageRepository: Text(tuning.ImageRepository),
	}
	if p.MemoryMiB > 0 {
		c.Memory = Text(strconv.Itoa(p.MemoryMiB) + "MiB")
	}
	if p.OwnCNI {
		c.CNI = "false"
	}
	if login := p.Nodes[0].SSH; p.Driver == profile.SSH {
		c.SSHIPAddress, c.SSHPort, c.SSHUser, c.SSHKey = Text(login.Address), unlessZero(login.Port), Text(login.User), e.path(login.Key)
	} else {
		c.Nodes = unlessZero(len(p.Nodes))
	}
	for i, point := range spec.MountPoints(p.Mounts) {
		host := p.Mounts[i][:strings.LastIndex(p.Mounts[i], ":"+point)]
		c.Mounts = append(c.Mounts, e.path(host)+Text(p.Mounts[i][len(host):]))
	}
	return c
}

func unlessZero[T comparable](v T) Text {
	var zero T
	if v == zero {
		return ""
	}
	return Text(fmt.Sprint(v))
}

func list(items []string) (texts []Text) {
	for _, item := range items {
		texts = append(texts, Text(item))
	}
	return texts
}

// path spells a path inside the file's folder so that it holds wherever that folder is.
func (e *Exporter) path(name string) Text {
	inner, err := filepath.Rel(e.Dir, name)
	switch {
	case e.Dir == "" || err != nil || !filepath.IsLocal(inner):
		return Text(name)
	case inner == ".":
		return "."
	}
	return Text("./" + filepath.ToSlash(inner))
}

func (e *Exporter) entry(ctx context.Context, a *addon.Addon) (entry Addon, err error) {
	if !a.Enabled(e.Profile) {
		entry.Enabled = new(false)
	}
	if err := e.addSource(&entry, a); err != nil {
		return entry, err
	}
	chosen := e.Profile.Addons[a.Name]
	entry.Settings, entry.Images = map[string]yaml.Node{}, map[string]Text{}
	for key, ref := range chosen.Images {
		if a.Images[key] != "" {
			entry.Images[key] = Text(ref)
		}
	}
	for _, setting := range a.Settings {
		v, has := chosen.Values[setting.Name]
		var shown any = Text(v.Text)
		switch {
		case !has:
			continue
		case isHidden(e.Profile, a, setting) && setting.Format(v) != "":
			shown = e.reference(e.Profile.Listed.Addons[a.Name].Settings[setting.Name], a.Name, setting.Name)
		case v.List != nil:
			shown = v.List
		}
		var n yaml.Node
		if err := n.Encode(shown); err != nil {
			return entry, err
		}
		entry.Settings[setting.Name] = n
	}
	values, err := e.hideValues(ctx, a, func(path chart.Path, _ any) any {
		return e.reference(e.Profile.Listed.Addons[a.Name].Values[path.String()], a.Name, path.String())
	})
	if err != nil || len(values) == 0 {
		return entry, err
	}
	// Helm reads an older YAML, in which more words need quotes.
	text, err := kubeyaml.JSONToYAML(values.JSON())
	if err != nil {
		return entry, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return entry, err
	}
	entry.Values = *document.Content[0]
	return entry, nil
}

func (e *Exporter) addSource(entry *Addon, a *addon.Addon) error {
	origin, err := a.Origin()
	if err != nil || a.BuiltIn {
		return err
	}
	if origin != nil {
		isGit := !strings.HasPrefix(origin.Digest, "sha256:")
		isAddress := source.IsAddress(origin.Source, origin.Repo)
		if _, err := os.Stat(origin.Source); isGit || isAddress || err == nil {
			entry.Source, entry.Repo, entry.Namespace = e.path(withoutQuery(origin)), Text(origin.Repo), Text(origin.Namespace)
			if withoutQuery(origin) != origin.Source {
				e.UI.Warn("the query in the address of %s is left out, as it may be a secret", a.Name)
			}
			if isGit {
				entry.Source, entry.Version = Text(source.WithoutRef(string(entry.Source))), Text(origin.Digest) // A branch moves on.
			} else if isAddress {
				entry.Version = Text(origin.Version)
			}
			return nil
		}
	}
	e.UI.Warn("the source of %s is not known or is gone, so the file names the installed copy", a.Name)
	entry.Source = e.path(a.Dir)
	return nil
}

// withoutQuery is a source as it may be shown.
func withoutQuery(origin *addon.Origin) string {
	if !source.IsAddress(origin.Source, origin.Repo) {
		return origin.Source
	}
	address, _, _ := strings.Cut(origin.Source, "?")
	return address
}

// isHidden reports whether a setting stays out of output: it is a secret, or a file has treated it as one.
func isHidden(p *profile.Profile, a *addon.Addon, setting *addon.Setting) bool {
	return setting.IsSecret() || p.Listed.Addons[a.Name].Settings[setting.Name] != profile.Reference{}
}

// hideValues returns the saved values of an addon's chart, with each that stays out of output replaced.
func (e *Exporter) hideValues(ctx context.Context, a *addon.Addon, with func(chart.Path, any) any) (chart.Values, error) {
	values, err := a.SavedChartValues(e.Profile)
	if err != nil || len(values) == 0 || a.Chart == nil {
		return nil, err
	}
	var secrets chart.Secrets
	if archive, err := helm.New(e.Dirs, e.UI, true).ChartOf(ctx, a); err == nil {
		secrets = archive.Secrets()
	}
	hidden := map[string]bool{}
	secrets.Replace(values, func(secret chart.Edit) any {
		hidden[secret.Path.String()] = true
		return nil
	})
	shown, _ := replaceIn(nil, map[string]any(values), func(path chart.Path, value any) (any, error) {
		if key := path.String(); hidden[key] || e.Profile.Listed.Addons[a.Name].Values[key] != (profile.Reference{}) {
			return with(path, value), nil
		}
		return nil, nil
	})
	return shown.(map[string]any), nil
}

// reference is the one that a file gave for a secret, or else a variable named after it.
func (e *Exporter) reference(given profile.Reference, addon, key string) map[string]any {
	if given.File != "" {
		return map[string]any{fromFile: string(e.path(given.File))}
	}
	if given.Variable == "" {
		given.Variable = strings.Trim(regexp.MustCompile(`\W+`).ReplaceAllString(strings.ToUpper(addon+"_"+key), "_"), "_")
	}
	e.variables = append(e.variables, given.Variable)
	return map[string]any{fromEnv: given.Variable}
}
