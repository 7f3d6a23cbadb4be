package setup

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// table is a configuration file, or a map in one.
type table map[string]any

// set removes the field if v is nil.
func (t table) set(path []string, v any) {
	if len(path) > 1 {
		inner, ok := t[path[0]].(map[string]any)
		if !ok && v != nil {
			inner = map[string]any{}
			t[path[0]] = inner
		}
		table(inner).set(path[1:], v)
	} else if v == nil {
		delete(t, path[0])
	} else {
		t[path[0]] = v
	}
}

func (t table) get(path ...string) any {
	if len(path) == 1 {
		return t[path[0]]
	}
	inner, _ := t[path[0]].(map[string]any)
	return table(inner).get(path[1:]...)
}

// setFields gives a component's configuration file the user's fields. Any other file stays as it is.
func (t tuning) setFields(file *fileset.File) (err error) {
	var fields []spec.Extra
	rewrite := setInYAML
	switch path.Base(file.Path) {
	case "kubelet.yaml":
		fields = t.fields(spec.Kubelet)
	case "kube-proxy.yaml":
		// Beside this file, kube-proxy ignores its flags.
		for _, gate := range t.FeatureGates {
			name, on, _ := strings.Cut(gate, "=")
			fields = append(fields, spec.Extra{Key: "featureGates." + name, Value: on})
		}
		fields = append(fields, t.fields(spec.KubeProxy)...)
	case "containerd.toml":
		fields, rewrite = t.fields(spec.Containerd), setInContainerd
	}
	if len(fields) > 0 {
		file.Mode, file.Secret = 0o600, true
		file.Data, err = rewrite(file.Data, fields)
	}
	return err
}

func setInYAML(text []byte, fields []spec.Extra) ([]byte, error) {
	var config table
	if err := yaml.Unmarshal(text, &config); err != nil {
		return nil, err
	}
	for _, e := range fields {
		config.set(e.Path(), e.Field())
	}
	return yaml.Marshal(config)
}

func setInContainerd(text []byte, fields []spec.Extra) ([]byte, error) {
	var config table
	if err := toml.Unmarshal(text, &config); err != nil {
		return nil, err
	}
	// Or containerd would run on without a plugin that refuses a setting, and leave it to the kubelet to fail.
	config["required_plugins"] = []string{spec.ImagesPlugin, spec.RuntimePlugin, spec.CRIPlugin}
	for _, e := range fields {
		path, v := e.Path(), e.Field()
		if disabled, _ := config["disabled_plugins"].([]any); path[0] == "plugins" {
			config["disabled_plugins"] = slices.DeleteFunc(disabled, func(name any) bool { return name == path[1] })
		}
		if rest, ok := e.InRegistry(); ok && isInHostsFile(rest) {
			continue
		} else if ok && rest[0] == "config_path" {
			ours, _ := config.get(path...).(string)
			v = strings.TrimPrefix(strings.Join(append(e.Items(), ours), ":"), ":")
		}
		config.set(path, v)
	}
	var out bytes.Buffer
	err := toml.NewEncoder(&out).SetMarshalJsonNumbers(true).Encode(config)
	return out.Bytes(), err
}
