// Package addon reads, checks, renders and installs addon folders. It never
// talks to a cluster: package manager applies what this one renders.
package addon

import (
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Addon is one addon folder. The exported fields with a YAML key are the
// content of addon.yaml. An Addon is read-only and safe for concurrent use.
type Addon struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	// Default turns the addon on in profiles that have made no choice.
	Default bool `yaml:"default"`
	// DefaultForNew turns it on in a profile that is being created, and leaves older ones alone.
	DefaultForNew bool `yaml:"defaultForNew"`
	// BuiltInNetwork keeps either default from a cluster whose CNI plugin is the user's own.
	BuiltInNetwork bool `yaml:"builtInNetwork"`
	// OwnNetwork keeps either default from a cluster whose nodes share their network with other containers.
	OwnNetwork bool     `yaml:"ownNetwork"`
	Requires   []string `yaml:"requires"`
	Conflicts  []string `yaml:"conflicts"`
	// Namespace is for the manifests' objects that name none. It is made if it does not exist.
	Namespace string `yaml:"namespace"`
	// Images maps each image key to its default reference.
	Images   map[string]string `yaml:"images"`
	Settings []*Setting        `yaml:"settings"`
	// Roles limits which nodes get the units and files. Empty means all.
	Roles []profile.Role `yaml:"roles"`
	// Placed are the node files whose path depends on the settings.
	Placed []Placement `yaml:"files"`
	// Restart names other units to restart when the addon's node files change.
	Restart []string `yaml:"restart"`
	// APIAccess asks for a kubeconfig on each node.
	APIAccess bool       `yaml:"apiAccess"`
	Status    *Status    `yaml:"status"`
	Endpoints []Endpoint `yaml:"endpoints"`
	// Chart is nil for an addon without one.
	Chart     *Chart     `yaml:"chart"`
	Downloads []Download `yaml:"downloads"`
	Serves    []Served   `yaml:"serves"`
	// FreezePods makes the addon's pods freeze with the control plane.
	FreezePods bool `yaml:"freezePods"`

	// BuiltIn is true for an addon that is embedded in the program.
	BuiltIn bool `yaml:"-"`
	// Dir is the folder on the user's machine, and empty for an addon that is built in or held in memory.
	Dir string `yaml:"-"`

	spec *spec
	// cacheDir has the downloads. It is empty for an addon that is not from a home's catalog.
	cacheDir string
	// origin reads the record of where the addon came from.
	origin func() (*Origin, error)
	// version is set on a profile's copy, which is known by it.
	version string
	// content reads everything but addon.yaml, which listing addons does not need.
	content func() (*content, error)
}

// Placement puts a file from the addon's templates folder on the node.
type Placement struct {
	// From is the file's name within the templates folder.
	From string `yaml:"from"`
	// To is a template for the absolute path. If it renders blank, the file is left out.
	To string `yaml:"to"`
}

// Status says how to ask an addon's daemon what it is doing.
type Status struct {
	// Command runs on the node and prints one JSON object.
	Command []string `yaml:"command"`
	// Match maps a setting to the field that reports its value in effect.
	Match map[string]string `yaml:"match"`
}

// Endpoint is a Service port that people open from the host.
type Endpoint struct {
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
	Service   string `yaml:"service"`
	Port      int    `yaml:"port"`
	// Scheme is "http" unless the file says otherwise.
	Scheme string `yaml:"scheme"`
	// Publish is a port of the first node that leads to the endpoint, or 0. It
	// is put on the host's loopback address when the node is created.
	Publish int `yaml:"publish"`
	// SignInAs names a ServiceAccount of the namespace, whose token `addons open` adds to each request.
	SignInAs string `yaml:"signInAs"`
}

// OnInNewClusters reports whether a new profile has the addon without asking for it.
func (a *Addon) OnInNewClusters() bool { return a.Default || a.DefaultForNew }

// ComesWith is OnInNewClusters for a profile like p.
func (a *Addon) ComesWith(p *profile.Profile) bool { return a.OnInNewClusters() && a.suits(p) }

func (a *Addon) suits(p *profile.Profile) bool {
	return p == nil || (!a.BuiltInNetwork || !p.OwnCNI) && (!a.OwnNetwork || p.SharedNetwork == "")
}

// Enabled reports whether the profile wants the addon. p may be nil.
func (a *Addon) Enabled(p *profile.Profile) bool {
	if chosen := a.choices(p).Enabled; chosen != nil {
		return *chosen
	}
	return a.Default && a.suits(p)
}

func (a *Addon) choices(p *profile.Profile) profile.Addon {
	if p == nil {
		return profile.Addon{}
	}
	return p.Addons[a.Name]
}

// RunsOn reports whether a node with this role gets the addon's units and files.
func (a *Addon) RunsOn(role profile.Role) bool {
	return len(a.Roles) == 0 || slices.Contains(a.Roles, role)
}

// SettingNames lists the settings in the order of addon.yaml.
func (a *Addon) SettingNames() []string {
	names := make([]string, len(a.Settings))
	for i, s := range a.Settings {
		names[i] = s.Name
	}
	return names
}

// Setting finds a setting by name. The error suggests the nearest one.
func (a *Addon) Setting(name string) (*Setting, error) {
	names := a.SettingNames()
	if i := slices.Index(names, name); i >= 0 {
		return a.Settings[i], nil
	}
	return nil, suggest(fault.UnknownSetting.New("%s has no setting %q", a.Name, name), name, names)
}

// Values returns every setting's value: the profile's, or else the default. A
// setting with neither is empty. p may be nil.
func (a *Addon) Values(p *profile.Profile) (map[string]profile.Value, error) {
	values := make(map[string]profile.Value, len(a.Settings))
	for _, s := range a.Settings {
		values[s.Name] = s.Default
		stored, ok := a.choices(p).Values[s.Name]
		if !ok {
			continue
		}
		// The profile may have been edited, or the addon replaced by a stricter one.
		checked, err := s.Check(stored)
		if err != nil {
			return nil, fault.BadValue.Wrap(err, "a saved setting of %s is not valid", a.Name).
				Next("Set it with: dozekube addons configure %s --set %s=VALUE", a.Name, s.Name)
		}
		values[s.Name] = checked
	}
	return values, nil
}

// Value is a setting's value as the profile has saved it, unchecked, or else the default. p may be nil.
func (a *Addon) Value(p *profile.Profile, s *Setting) profile.Value {
	if v, saved := a.choices(p).Values[s.Name]; saved {
		return v
	}
	return s.Default
}

// Missing lists the required settings that have no value yet. The addon does
// not render until there are none.
func (a *Addon) Missing(p *profile.Profile) []*Setting {
	var missing []*Setting
	for _, s := range a.Settings {
		if v := a.Value(p, s); s.Required && v.Text == "" && len(v.List) == 0 {
			missing = append(missing, s)
		}
	}
	return missing
}

// ImageRefs maps each image key to the reference in effect. p may be nil.
func (a *Addon) ImageRefs(p *profile.Profile) map[string]string {
	refs := make(map[string]string, len(a.Images))
	for key, ref := range a.Images {
		if override := a.choices(p).Images[key]; override != "" {
			ref = override
		}
		refs[key] = ref
	}
	return refs
}

// CheckImage validates an override of one of the addon's images.
func (a *Addon) CheckImage(key, ref string) error {
	if _, ok := a.Images[key]; !ok {
		return suggest(fault.UnknownSetting.New("%s has no image %q", a.Name, key), key, slices.Sorted(maps.Keys(a.Images)))
	}
	return checkImageRef(ref)
}

func checkImageRef(ref string) error {
	if _, err := reference.ParseNormalizedNamed(ref); err != nil {
		return fault.BadValue.Wrap(err, "%q is not an image reference", ref)
	}
	return nil
}

// suggest makes the error's next step the nearest known name, or else all of them.
func suggest(err *fault.Error, word string, known []string) error {
	if nearest := value.Nearest(word, known); nearest != "" {
		return err.Next("Did you mean %s?", nearest)
	}
	if len(known) > 0 {
		return err.Next("Use one of: %s", strings.Join(known, ", "))
	}
	return err
}
