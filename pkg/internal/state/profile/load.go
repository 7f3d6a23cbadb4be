package profile

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// maxSize leaves room for the values of several files that are each as large as a file may be.
const maxSize = 16 * textfile.MaxSize

// Path is the file that holds a profile.
func Path(dirs home.Dirs, name string) string {
	return filepath.Join(dirs.Profile(name), "config.json")
}

// copyPath is a second copy of what was last saved, for when the first is damaged or badly edited.
func copyPath(dirs home.Dirs, name string) string { return Path(dirs, name) + ".last-good" }

// Load reads a profile without waiting for anyone: a save replaces the file in one step.
func Load(dirs home.Dirs, name string) (*Profile, error) {
	if err := ValidateName(name); err != nil {
		return nil, err
	}
	path, spare := Path(dirs, name), copyPath(dirs, name)
	// A first save writes the copy last, so looking for it first never mistakes a new profile for a lost one.
	_, noSpare := os.Stat(spare)
	p, err := read(path, name)
	if err == nil || fault.Is(err, fault.NewerFormat) {
		return p, err
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fault.From(err).WithKind(fault.LocalFile)
	}
	_, spareErr := read(spare, name)
	if errors.Is(err, fs.ErrNotExist) && (noSpare != nil || spareErr != nil) {
		return nil, fault.NoProfile.New("profile %q does not exist", name)
	}
	damaged := fault.DamagedProfile.Wrap(err, "profile %q is damaged", name).WithKind(fault.DamagedProfile)
	if !IsOurs(dirs, name) {
		return nil, damaged.Next("dozekube did not write this file. Use another profile with -p, or move the file away.")
	} else if spareErr != nil {
		return nil, damaged.Next("Correct the file, or remove the cluster with: dozekube delete")
	}
	return nil, damaged.Next("Correct the file, or restore the last good copy with: cp %s %s", shellescape.Quote(spare), shellescape.Quote(path))
}

// Salvage returns what can still be known of a profile that does not load, so
// that its cluster can be deleted. It returns nil if nothing can.
func Salvage(dirs home.Dirs, name string) *Profile {
	if ValidateName(name) != nil {
		return nil
	}
	for _, path := range []string{Path(dirs, name), copyPath(dirs, name)} {
		if p, err := read(path, name); err == nil {
			return p
		}
	}
	var p Profile
	data, err := textfile.ReadUpTo(Path(dirs, name), maxSize)
	if err != nil || json.Unmarshal(data, &p) != nil || p.Version > FormatVersion || p.validate(name) != nil {
		return nil
	}
	return &p
}

// List returns the names of all profiles, damaged ones too, in order.
func List(dirs home.Dirs) ([]string, error) {
	root := dirs.Profile("")
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", root)
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if ValidateName(name) == nil && (exists(Path(dirs, name)) || exists(copyPath(dirs, name))) && IsOurs(dirs, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil || errors.Is(err, fs.ErrPermission)
}

func read(path, name string) (*Profile, error) {
	data, err := textfile.ReadUpTo(path, maxSize)
	if err != nil {
		return nil, err
	}
	return parse(path, name, data)
}

func parse(path, name string, data []byte) (*Profile, error) {
	// The version comes first: a newer format's keys are not mistakes.
	var header struct{ Version int }
	if json.Unmarshal(data, &header) == nil && header.Version > FormatVersion {
		return nil, fault.NewerFormat.New("%s has format %d, and this release reads up to format %d", path, header.Version, FormatVersion)
	}
	var p Profile
	if err := textfile.UnmarshalJSON(path, withoutJournals(data), &p); err != nil {
		return nil, err
	}
	if err := p.validate(name); err != nil {
		return nil, textfile.At(path, 0, err)
	}
	p.Migrate()
	return &p, nil
}

// withoutJournals leaves out the keys under which commit 3b77749 noted unfinished work. Package journal migrates them.
func withoutJournals(data []byte) []byte {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(data, &keys) // What is wrong with the file is for the caller to say.
	all := len(keys)
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool {
		return key == "Upgrade" || key == "Fallback" || key == "Restoring"
	})
	if len(keys) < all {
		data, _ = json.Marshal(keys)
	}
	return data
}

// Validate checks a profile that does not come from Load.
func (p *Profile) Validate() error {
	if err := ValidateName(p.Name); err != nil {
		return err
	}
	return p.validate(p.Name)
}

// validate checks what the rest of the program takes for granted.
func (p *Profile) validate(name string) error {
	bad := func(field string) error { return fault.DamagedProfile.New("%s is missing or not valid", field) }
	switch {
	case p.Version < 1:
		return bad("Version")
	case p.Name != name:
		return bad("Name")
	case p.ID == "":
		return bad("ID")
	case !slices.Contains(Drivers, p.Driver):
		return bad("Driver")
	case !p.Parts.valid():
		return bad("Parts")
	case p.CPUs < 0:
		return bad("CPUs")
	case p.MemoryMiB < 0:
		return bad("MemoryMiB")
	case slices.ContainsFunc(p.PodCIDR.All(), func(pods netip.Prefix) bool { return layout.NodeBits(pods) >= pods.Addr().BitLen() }):
		return bad("PodCIDR")
	case !isDomain(p.Network().DNSDomain):
		return bad("DNSDomain")
	case !isPort(p.Tuning.APIPort):
		return bad("Tuning.APIPort")
	case !isPort(p.Tuning.APIHostPort):
		return bad("Tuning.APIHostPort")
	case !isDomain(p.NodeName(1)):
		return bad("Names.NodePrefix")
	case len(p.Nodes) == 0:
		return bad("Nodes")
	}
	if new(layout.Ranges).UnmarshalText([]byte(p.Subnet)) != nil {
		return bad("Subnet")
	}
	for node, host := range p.Published {
		if !isPort(node) || !isPort(host) {
			return bad("Published")
		}
	}
	for _, host := range p.Picked {
		if !isPort(host) {
			return bad("Picked")
		}
	}
	for name, a := range p.Addons {
		if a.Digest != "" && (!isLabel(name) || !isDigest(a.Digest)) {
			return bad("Addons.Digest")
		}
	}
	for i, n := range p.Nodes {
		earlier := p.Nodes[:i]
		switch {
		case !isDomain(n.Name) || slices.ContainsFunc(earlier, func(o Node) bool { return o.Name == n.Name }):
			return bad("Nodes.Name")
		case !isDomain(n.MachineName()):
			return bad("Nodes.Machine")
		case i == 0 && n.Role != ControlPlane, i > 0 && n.Role != Worker:
			return bad("Nodes.Role")
		case n.Index < 0 || n.Index > p.Network().NodeRoom() || slices.ContainsFunc(earlier, func(o Node) bool { return o.Index == n.Index }):
			return bad("Nodes.Index")
		case !isPort(n.SSH.Port):
			return bad("Nodes.SSH.Port")
		}
		for field, text := range map[string]string{"IP": n.IP, "OtherIP": n.OtherIP, "HostIPv6": n.HostIPv6} {
			if _, err := netip.ParseAddr(text); err != nil && text != "" {
				return bad("Nodes." + field)
			}
		}
		if _, err := net.ParseMAC(n.MAC); err != nil && n.MAC != "" {
			return bad("Nodes.MAC")
		}
	}
	return nil
}

// isPort allows 0, which stands for a port that is not chosen yet.
func isPort(n int) bool { return n >= 0 && n <= 65535 }

// Clone returns a copy that shares nothing with p.
func (p *Profile) Clone() *Profile {
	c := *p
	c.Ports, c.Mounts, c.Nodes = slices.Clone(p.Ports), slices.Clone(p.Mounts), slices.Clone(p.Nodes)
	c.Tuning, c.Picked, c.ByNode = p.Tuning.clone(), maps.Clone(p.Picked), nil
	for index, node := range p.ByNode {
		c.SetNode(index, node)
	}
	c.Published, c.Addons, c.Listed = maps.Clone(p.Published), maps.Clone(p.Addons), p.Listed.clone()
	for name, addon := range c.Addons {
		if addon.Enabled != nil {
			addon.Enabled = new(*addon.Enabled)
		}
		addon.Images, addon.Values = maps.Clone(addon.Images), maps.Clone(addon.Values)
		for key, v := range addon.Values {
			addon.Values[key] = Value{Text: v.Text, List: slices.Clone(v.List)}
		}
		c.Addons[name] = addon
	}
	return &c
}
