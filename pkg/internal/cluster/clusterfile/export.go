package clusterfile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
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
	// Offline keeps Export from looking at what an address gives now.
	Offline bool

	// references map where the file reads secrets from to what each must hold, and namesakes counts the variables that wanted one name.
	references map[profile.Reference]string
	namesakes  map[string]int
	// contentSize is how much of the file is addons' content.
	contentSize int
}

// Export returns the file, and the variables from which it reads what package redact holds to be secret.
func (e Exporter) Export(ctx context.Context) (text []byte, variables []string, err error) {
	e.references, e.namesakes = map[profile.Reference]string{}, map[string]int{}
	c := e.settings()
	c.Images = e.images()
	for i, extra := range c.ExtraConfig {
		if name, value, _ := strings.Cut(extra.text, "="); spec.JudgeExtra(e.Profile, extra.text).Parts != nil {
			c.ExtraConfig[i].shown = map[string]any{name: e.reference(spec.ExtraReference(e.Profile, extra.text), name, value)}
		}
	}
	if !e.Profile.Driver.Can().OwnMachines && len(e.Profile.Nodes) > 1 {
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
		case a.Enabled(e.Profile) != a.ComesWith(e.Profile), len(chosen.Values)+len(chosen.Images) > 0, a.ComesWith(e.Profile) && !a.BuiltIn:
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
	for reference := range e.references {
		if reference.File == "" {
			variables = append(variables, reference.Variable)
		}
	}
	slices.Sort(variables)
	return out.Bytes(), variables, nil
}

// settings is all but the addons.
func (e *Exporter) settings() Cluster {
	p, tuning := e.Profile, e.Profile.Tuning
	c := Cluster{
		APIVersion: APIVersion, Name: Text(p.Name), KubernetesVersion: Text(p.KubernetesVersion), Driver: Text(p.Driver),
		ContextName: Text(p.Names.Context), NodePrefix: Text(p.Names.NodePrefix), Network: Text(p.SharedNetwork), APIServerHostPort: unlessZero(tuning.APIHostPort),
		CPUs: unlessZero(p.CPUs), Isolated: unlessZero(p.Isolated), Ports: convert[Text](p.Ports),
		PodNetworkCIDR: unlessZero(p.PodCIDR), ServiceClusterIPRange: unlessZero(p.ServiceCIDR), DNSDomain: Text(p.DNSDomain),
		ListenAddress: unlessZero(tuning.ListenAddress), APIServerPort: unlessZero(tuning.APIPort),
		APIServerIPs: convert[Text](tuning.APIServerIPs), APIServerNames: convert[Text](tuning.APIServerNames),
		FeatureGates: convert[Text](tuning.FeatureGates), DNSSearch: convert[Text](tuning.DNSSearch),
		InsecureRegistries: convert[Text](tuning.InsecureRegistries), RegistryMirrors: convert[Text](tuning.RegistryMirrors), ImageRepository: Text(tuning.ImageRepository),
	}
	for _, text := range spec.ExtrasByPlace(p) {
		c.ExtraConfig = append(c.ExtraConfig, Extra{text: text})
	}
	if p.MemoryMiB > 0 {
		c.Memory = Text(strconv.Itoa(p.MemoryMiB) + "MiB")
	}
	if family := p.Network().Family(); family != layout.IPv4 {
		c.IPFamily = Text(family)
	}
	if p.OwnCNI {
		c.CNI = "false"
	}
	if login := p.Nodes[0].SSH; !p.Driver.Can().OwnMachines {
		c.SSHIPAddress, c.SSHPort, c.SSHUser, c.SSHKey = Text(login.Address), unlessZero(login.Port), Text(login.User), e.path(login.Key)
	}
	c.Nodes, c.Mounts = e.nodes(), e.mounts(p.Mounts)
	return c
}

func (e *Exporter) mounts(mounts []string) (texts []Text) {
	for i, point := range spec.MountPoints(mounts) {
		host := mounts[i][:strings.LastIndex(mounts[i], ":"+point)]
		texts = append(texts, e.path(host)+Text(mounts[i][len(host):]))
	}
	return texts
}

func unlessZero[T comparable](v T) Text {
	var zero T
	if v == zero {
		return ""
	}
	return Text(fmt.Sprint(v))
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
	if err := e.addSource(ctx, &entry, a); err != nil {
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
		case a.Hides(e.Profile, setting, v):
			shown = e.reference(e.Profile.Listed.Addons[a.Name].Settings[setting.Name], a.Name+"_"+setting.Name, setting.Format(v))
		case v.List != nil:
			shown = v.List
		}
		var n yaml.Node
		if err := n.Encode(shown); err != nil {
			return entry, err
		}
		entry.Settings[setting.Name] = n
	}
	values, err := e.hideValues(ctx, a, func(s chart.Secret) any {
		path := s.Path.String()
		return e.reference(e.Profile.Listed.Addons[a.Name].Values[path], a.Name+"_"+path, chart.Format(s.Value))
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

// hideValues returns the saved values of an addon's chart, with each secret replaced.
func (e *Exporter) hideValues(ctx context.Context, a *addon.Addon, with func(chart.Secret) any) (chart.Values, error) {
	values, err := a.SavedChartValues(e.Profile)
	if err != nil || len(values) == 0 || a.Chart == nil {
		return nil, err
	}
	archive, _ := helm.New(e.Dirs, e.UI, true).ChartOf(ctx, a) // Without the chart, only its schema's marks are lacking.
	return a.ChartSecrets(e.Profile, archive).Replace(values, with), nil
}

// reference stands for a secret: the one that a file gave, or else a variable named after it. Secrets that differ never share one.
func (e *Exporter) reference(given profile.Reference, name, secret string) map[string]any {
	if !given.IsSet() {
		given.Variable = variableFor(name)
	}
	base := cmp.Or(given.Variable, variableFor(name))
	for held, taken := e.references[given]; taken && held != secret; held, taken = e.references[given] {
		e.namesakes[base]++
		given = profile.Reference{Variable: base + "_" + strconv.Itoa(e.namesakes[base]+1)}
	}
	if e.references[given] = secret; given.File != "" {
		return map[string]any{fromFile: string(e.path(given.File))}
	}
	return map[string]any{fromEnv: given.Variable}
}

func variableFor(name string) string {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') })
	return strings.Join(words, "_")
}
