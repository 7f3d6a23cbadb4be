package manager

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// AddSettings reads the KEY=VALUE pairs of --set. Each goes to those of the
// addons that have such a setting, and at least one must, unless there is a chart to take it.
// A later pair wins.
func (c *Change) AddSettings(addons []*addon.Addon, all []string) error {
	var pairs []string
	for _, pair := range all {
		if key, _, _ := strings.Cut(pair, "="); !isChartValue(addons, key) {
			pairs = append(pairs, pair)
		} else if err := c.AddChartValues("--set", addons, []string{pair}, chart.ParseSet); err != nil {
			return err
		}
	}
	has := func(a *addon.Addon, key string) bool { return slices.Contains(a.SettingNames(), key) }
	return eachPair("--set", addons, pairs, has, func(a *addon.Addon, key, text string) error {
		setting, err := a.Setting(key)
		if err != nil {
			return err
		}
		value, err := setting.Parse(text)
		if err == nil {
			c.Set(a.Name, key, value)
		}
		return err
	})
}

// AddImages is AddSettings for the KEY=REF pairs of --images.
func (c *Change) AddImages(addons []*addon.Addon, pairs []string) error {
	has := func(a *addon.Addon, key string) bool { return a.Images[key] != "" }
	return eachPair("--images", addons, pairs, has, func(a *addon.Addon, key, ref string) error {
		put(&c.Images, a.Name, key, strings.TrimSpace(ref))
		return nil // Plan checks the key and the reference.
	})
}

// Set adds one setting of one addon.
func (c *Change) Set(addon, setting string, value profile.Value) {
	put(&c.Values, addon, setting, value)
}

func put[T any](byAddon *map[string]map[string]T, addon, key string, value T) {
	if *byAddon == nil {
		*byAddon = map[string]map[string]T{}
	}
	if (*byAddon)[addon] == nil {
		(*byAddon)[addon] = map[string]T{}
	}
	(*byAddon)[addon][key] = value
}

// eachPair gives a key that no addon has to the first, whose own error then suggests the nearest.
func eachPair(flag string, addons []*addon.Addon, pairs []string, has func(*addon.Addon, string) bool, add func(a *addon.Addon, key, text string) error) error {
	for _, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			// The text is not repeated, as it may be a secret that lost its key.
			return fault.Usage.New("%s takes KEY=VALUE", flag)
		}
		takers := slices.DeleteFunc(slices.Clone(addons), func(a *addon.Addon) bool { return !has(a, key) })
		if len(takers) == 0 {
			takers = addons[:1]
		}
		for _, a := range takers {
			if err := add(a, key, text); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddFile reads a flat map of setting names to values, in YAML or JSON. A value
// is taken as it is spelt, so 007, no and 1.10 stay those very characters.
// For an addon with a chart, the other keys are its values, read as Helm reads them.
func (c *Change) AddFile(a *addon.Addon, name string, text []byte) error {
	root, err := textfile.ParseYAML(name, text)
	if err != nil {
		return err
	}
	if root.Kind != yaml.MappingNode || len(root.Content) == 0 && a.Chart == nil {
		return textfile.At(name, root.Line, fault.BadFile.New("expected settings, as lines of NAME: VALUE"))
	}
	if err := c.addChartFile(a, text); err != nil {
		return textfile.At(name, root.Line, err)
	}
	for pair := range slices.Chunk(root.Content, 2) {
		key := pair[0]
		if isChartValue([]*addon.Addon{a}, key.Value) {
			continue
		}
		setting, err := a.Setting(key.Value)
		if err != nil {
			return textfile.At(name, key.Line, err)
		}
		value, err := ParseNode(setting, pair[1])
		if err != nil {
			return textfile.At(name, key.Line, err)
		}
		c.Set(a.Name, key.Value, value)
	}
	return nil
}

// ParseNode reads a setting's value from a file.
func ParseNode(setting *addon.Setting, n *yaml.Node) (profile.Value, error) {
	if n.Kind != yaml.SequenceNode {
		text, err := scalarText(setting, n)
		if err != nil {
			return profile.Value{}, err
		}
		return setting.Parse(text)
	}
	items := make([]string, len(n.Content))
	for i, item := range n.Content {
		var err error
		if items[i], err = scalarText(setting, item); err != nil {
			return profile.Value{}, err
		}
	}
	return setting.ParseList(items)
}

// scalarText refuses what could mean either text or YAML's own syntax: null,
// braces, and a first word that starts with ! or &, which the parser would drop.
func scalarText(setting *addon.Setting, n *yaml.Node) (string, error) {
	null := n.ShortTag() == "!!null" && n.Value != ""
	tagged := n.Style&yaml.TaggedStyle != 0 && n.ShortTag() != "!!str"
	if n.Kind != yaml.ScalarNode || null || tagged || (n.Anchor != "" && n.Value == "") {
		return "", fault.BadFile.New("the value of %s is not plain text", setting.Name).
			Next(`Put it in quotes, or write "" for an empty value.`)
	}
	return n.Value, nil
}
