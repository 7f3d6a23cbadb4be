package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const none, metadata = "None", "Metadata"

// Policy is an audit policy of Kubernetes. The API server has room for one, so it is given
// one that is wide enough for two, and each policy then picks its own events.
type Policy struct {
	Rules      []rule  `yaml:"rules"`
	OmitStages []Stage `yaml:"omitStages"`
	text       []byte
}

type rule struct {
	Level           string      `yaml:"level"`
	Users           []string    `yaml:"users"`
	UserGroups      []string    `yaml:"userGroups"`
	Verbs           []string    `yaml:"verbs"`
	Resources       []resources `yaml:"resources"`
	Namespaces      []string    `yaml:"namespaces"`
	NonResourceURLs []string    `yaml:"nonResourceURLs"`
	OmitStages      []Stage     `yaml:"omitStages"`
}

type resources struct {
	Group         string   `yaml:"group"`
	Resources     []string `yaml:"resources"`
	ResourceNames []string `yaml:"resourceNames"`
}

// ReadPolicy leaves it to the API server to say whether the policy is valid.
func ReadPolicy(path string) (p Policy, err error) {
	if p.text, err = os.ReadFile(path); err == nil {
		err = yaml.Unmarshal(p.text, &p)
	}
	if err == nil && len(p.Rules) == 0 {
		err = fmt.Errorf("%s has no rules", path)
	}
	return p, err
}

// Widened logs every stage of every request: at the policy's own level, or with metadata alone where it has none.
func (p Policy) Widened() ([]byte, error) {
	var whole struct {
		Rules []map[string]any `yaml:"rules"`
		Rest  map[string]any   `yaml:",inline"`
	}
	if err := yaml.Unmarshal(p.text, &whole); err != nil {
		return nil, err
	}
	delete(whole.Rest, "omitStages")
	for _, r := range whole.Rules {
		if delete(r, "omitStages"); r["level"] == none {
			r["level"] = metadata
		}
	}
	whole.Rules = append(whole.Rules, map[string]any{"level": metadata})
	return yaml.Marshal(whole)
}

// Logs reports whether the policy by itself would have logged an event.
func (p Policy) Logs(e *Event) bool {
	i := slices.IndexFunc(p.Rules, func(r rule) bool { return r.matches(e) })
	return i >= 0 && p.Rules[i].Level != none && !slices.Contains(p.OmitStages, e.Stage) && !slices.Contains(p.Rules[i].OmitStages, e.Stage)
}

func (r rule) matches(e *Event) bool {
	allows := func(list []string, any ...string) bool {
		return len(list) == 0 || slices.ContainsFunc(any, func(s string) bool { return slices.Contains(list, s) })
	}
	path, _, _ := strings.Cut(e.RequestURI, "?")
	switch onResource := e.ObjectRef.Resource != ""; {
	case !allows(r.Users, e.User.Username) || !allows(r.UserGroups, e.User.Groups...) || !allows(r.Verbs, e.Verb):
		return false
	case len(r.Namespaces) > 0 || len(r.Resources) > 0:
		return onResource && allows(r.Namespaces, e.ObjectRef.Namespace) &&
			(len(r.Resources) == 0 || slices.ContainsFunc(r.Resources, func(r resources) bool { return r.match(e) }))
	case len(r.NonResourceURLs) > 0:
		return !onResource && slices.ContainsFunc(r.NonResourceURLs, func(pattern string) bool {
			return pattern == path || strings.HasSuffix(pattern, "*") && strings.HasPrefix(path, strings.TrimRight(pattern, "*"))
		})
	}
	return true
}

func (r resources) match(e *Event) bool {
	ref := e.ObjectRef
	if ref.APIGroup != r.Group || len(r.Resources) == 0 {
		return ref.APIGroup == r.Group
	}
	// The API server chooses a rule before it has read a new object's name.
	if len(r.ResourceNames) > 0 && (!slices.Contains(r.ResourceNames, ref.Name) || e.Verb == "create" && ref.Subresource == "") {
		return false
	}
	spellings := []string{"*", ref.Resource + "/*", strings.TrimSuffix(ref.Resource+"/"+ref.Subresource, "/")}
	if ref.Subresource != "" {
		spellings = append(spellings, "*/"+ref.Subresource)
	}
	return slices.ContainsFunc(r.Resources, func(name string) bool { return slices.Contains(spellings, name) })
}

// withoutBodies is an event as a line of the log that auto-pause reads.
func (e *Event) withoutBodies() []byte {
	line, _ := json.Marshal(e) // What was decoded can be encoded.
	return append(line, '\n')
}
