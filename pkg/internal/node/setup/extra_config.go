package setup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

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

func flagsFor(t profile.Tuning, component spec.Component) (userFlags, error) {
	flags := userFlags{}
	for _, text := range t.ExtraConfig {
		extra, err := spec.ParseExtra(text)
		if err != nil {
			return nil, err
		}
		if extra.Component == component {
			flags[extra.Key] = append(flags[extra.Key], extra.Value)
		}
	}
	return flags, nil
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
func unitFlags(unit string, t profile.Tuning) (userFlags, error) {
	component, ok := componentOf[unit]
	if !ok {
		return nil, nil
	}
	flags, err := flagsFor(t, component)
	if err != nil {
		return nil, err
	}
	if gates := slices.Concat(t.FeatureGates, flags["feature-gates"]); len(gates) > 0 && component != spec.Etcd {
		flags["feature-gates"] = []string{strings.Join(gates, ",")}
	}
	if component == spec.APIServer {
		flags.fitAPIServer()
	}
	return flags, nil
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

// tuneProxy sets fields of kube-proxy's configuration, beside which it ignores its flags.
func tuneProxy(text []byte, t profile.Tuning) ([]byte, error) {
	fields, err := flagsFor(t, spec.KubeProxy)
	if err != nil || len(fields)+len(t.FeatureGates) == 0 {
		return text, err
	}
	var config map[string]any
	if err := yaml.Unmarshal(text, &config); err != nil {
		return nil, err
	}
	for _, gate := range t.FeatureGates {
		name, on, _ := strings.Cut(gate, "=")
		setField(config, "featureGates."+name, on)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		setField(config, key, fields.last(key))
	}
	return yaml.Marshal(config)
}

// setField reads text as YAML where it can, so that numbers, switches and lists keep their types.
func setField(config map[string]any, path, text string) {
	if name, rest, nested := strings.Cut(path, "."); nested {
		inner, ok := config[name].(map[string]any)
		if !ok {
			inner = map[string]any{}
			config[name] = inner
		}
		setField(inner, rest, text)
		return
	}
	var v any
	if yaml.Unmarshal([]byte(text), &v) != nil || v == nil {
		v = text
	}
	config[path] = v
}
