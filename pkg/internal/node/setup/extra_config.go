package setup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/node/systemd"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// componentOf maps the units that take flags from --extra-config to their names there.
var componentOf = map[string]spec.Component{
	etcd: spec.Etcd, APIServer: spec.APIServer, controllerManager: spec.ControllerManager, scheduler: spec.Scheduler, Kubelet: spec.Kubelet,
}

// userFlags is what the user has set for one component. Of several values of a flag, the component takes what it would anywhere.
type userFlags map[string][]string

// tuning is a profile's, with the extras that hold on one node.
type tuning struct {
	profile.Tuning
	extras []spec.Extra
}

func tuningOf(p *profile.Profile, n profile.Node) (tuning, error) {
	extras, err := spec.ExtrasOn(p.Tuning, n.Index)
	return tuning{p.Tuning, extras}, err
}

func (t tuning) flags(component spec.Component) userFlags {
	flags := userFlags{}
	for _, e := range t.extras {
		if e.Component == component && !e.IsField() && e.Key != spec.VolumeKey {
			flags[e.Key] = append(flags[e.Key], e.Value)
		}
	}
	return flags
}

// fields are what the user has set in a component's configuration file.
func (t tuning) fields(component spec.Component) []spec.Extra {
	return slices.DeleteFunc(slices.Clone(t.extras), func(e spec.Extra) bool { return e.Component != component || !e.IsField() })
}

// field is the text of one, or empty.
func (t tuning) field(component spec.Component, key string) (text string) {
	for _, e := range t.fields(component) {
		if e.Key == key {
			text = strings.Join(e.Items(), ",")
		}
	}
	return text
}

func (f userFlags) has(name string) bool { return len(f[name]) > 0 }

func (f userFlags) last(name string) string {
	if !f.has(name) {
		return ""
	}
	return f[name][len(f[name])-1]
}

// lists reports whether a flag whose values are lists has the item.
func (f userFlags) lists(name, item string) bool {
	return slices.Contains(strings.Split(strings.Join(f[name], ","), ","), item)
}

// fitAPIServer settles where the user's flags meet ours. A flag with no values is only taken away.
func (f userFlags) fitAPIServer() {
	// Kubelets have no other rights than those that the Node authorizer gives.
	if f.has("authorization-mode") && !f.lists("authorization-mode", "Node") && !f.lists("authorization-mode", "AlwaysAllow") {
		f["authorization-mode"] = []string{"Node," + strings.Join(f["authorization-mode"], ",")}
	}
	if f.has("authorization-config") && !f.has("authorization-mode") {
		f["authorization-mode"] = nil
	}
	const enable, restriction = "enable-admission-plugins", "NodeRestriction"
	if given := f[enable]; f.lists("disable-admission-plugins", restriction) {
		f[enable] = given
	} else if f.has(enable) {
		f[enable] = append(given, restriction)
	}
	// The server refuses these flags beside our file, which opens only the health endpoints to callers without credentials.
	oidc := slices.ContainsFunc(slices.Collect(maps.Keys(f)), func(name string) bool { return strings.HasPrefix(name, "oidc-") })
	if (oidc || f.has("anonymous-auth")) && !f.has("authentication-config") {
		f["authentication-config"] = nil
		if !f.has("anonymous-auth") {
			f["anonymous-auth"] = []string{"false"}
		}
	}
}

// unitFlags are the user's flags and feature gates for a unit's command.
func (t tuning) unitFlags(unit string) userFlags {
	component, ok := componentOf[unit]
	if !ok {
		return nil
	}
	flags := t.flags(component)
	if gates := slices.Concat(t.FeatureGates, flags["feature-gates"]); len(gates) > 0 && component != spec.Etcd {
		flags["feature-gates"] = []string{strings.Join(gates, ",")}
	}
	if component == spec.APIServer {
		flags.fitAPIServer()
	}
	return flags
}

// nextFlag continues a command in a unit.
const nextFlag = " \\\n  "

// Default writes a flag of ours, given in pieces as NAME or NAME=VALUE. The user's takes its place, since a flag that holds a list would add to it.
func (f userFlags) Default(pieces ...any) string {
	var flag string
	for _, piece := range pieces {
		flag += fmt.Sprint(piece)
	}
	name, _, _ := strings.Cut(flag, "=")
	if _, replaced := f[name]; replaced {
		return ""
	}
	return nextFlag + "--" + flag
}

// OwnAudit reports whether the user has an audit policy or log, beside which auto-pause must get its own.
func (f userFlags) OwnAudit() bool { return f.has("audit-policy-file") || f.has("audit-log-path") }

// Given writes the user's flags.
func (f userFlags) Given() (text string) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		for _, v := range f[name] {
			text += nextFlag + systemd.QuoteArgument("--"+name+"="+v)
		}
	}
	return text
}
