package cli

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
)

// schema is the part of JSON Schema that the cluster file needs.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Others is false or a *schema.
	Others      any                `json:"additionalProperties,omitempty"`
	Least       int                `json:"minProperties,omitempty"`
	Most        int                `json:"maxProperties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

func definition(name string) *schema { return &schema{Ref: "#/definitions/" + name} }

func typed(types ...string) *schema { return &schema{Type: types} }

// clusterFileSchema generates the schema for editors from the file's Go type, the flags of start and the built-in addons.
func clusterFileSchema(t *testing.T) []byte {
	start, _, _ := newRootCmd(newApp(strings.NewReader(""), io.Discard, io.Discard)).Find([]string{"start"})
	root := schemaOf(t, start, reflect.TypeFor[clusterfile.Cluster]())
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "dozekube cluster file"
	root.Type, root.Required = []string{"object"}, []string{"apiVersion"}
	root.Properties["apiVersion"] = &schema{Description: "The format of this file.", Enum: []string{clusterfile.APIVersion}}

	addons := root.Properties["addons"]
	entry := addons.Others.(*schema)
	entry.Properties["settings"].Others = definition("setting")
	scalar := typed("string", "number", "boolean")
	root.Definitions = map[string]*schema{
		"addon":   entry,
		"setting": {AnyOf: []*schema{scalar, {Type: []string{"array"}, Items: scalar}, definition("reference")}},
		"reference": {Type: []string{"object"}, Others: false, Least: 1, Most: 1, Properties: map[string]*schema{
			"fromEnv":  {Type: []string{"string"}, Description: "The variable that holds the value."},
			"fromFile": {Type: []string{"string"}, Description: "The file that holds the value, relative to this one."},
		}},
	}
	addons.Others, addons.Properties = definition("addon"), map[string]*schema{}
	for _, a := range addon.NewCatalog(deploy.Addons(), t.TempDir()).All() {
		settings := &schema{Others: false, Properties: map[string]*schema{}}
		for _, s := range a.Settings {
			settings.Properties[s.Name] = &schema{Description: s.Description}
			if s.Type == addon.TypeEnum {
				settings.Properties[s.Name].AnyOf = []*schema{{Enum: s.Values}, definition("reference")}
			}
		}
		addons.Properties[a.Name] = &schema{Description: a.Description, AllOf: []*schema{definition("addon")}, Properties: map[string]*schema{"settings": settings}}
	}
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return append(text, '\n')
}

func schemaOf(t *testing.T, start *cobra.Command, of reflect.Type) *schema {
	switch {
	case of == reflect.TypeFor[yaml.Node]():
		return typed("object")
	case of == reflect.TypeFor[clusterfile.Extra]():
		return &schema{Type: []string{"string", "object"}, Others: definition("reference"), Least: 1, Most: 1}
	case of == reflect.TypeFor[clusterfile.Nodes]():
		return &schema{Type: []string{"integer", "string", "array"}, Items: schemaOf(t, start, reflect.TypeFor[clusterfile.Node]())}
	case of == reflect.TypeFor[clusterfile.Image]():
		s := schemaOf(t, start, reflect.TypeFor[clusterfile.Build]())
		s.Type, s.Required = []string{"string", "object"}, []string{"name", "build"}
		return s
	case of == reflect.TypeFor[map[string]clusterfile.Text](), of == reflect.TypeFor[map[string]*clusterfile.Text]():
		return &schema{Type: []string{"object", "null"}, Others: typed("string", "number", "boolean", "null")}
	case of == reflect.TypeFor[*bool]():
		return typed("boolean")
	case of.Kind() == reflect.String:
		return typed("string", "number")
	case of.Kind() == reflect.Slice:
		return &schema{Type: []string{"array", "null"}, Items: schemaOf(t, start, of.Elem())}
	case of.Kind() == reflect.Map:
		return &schema{Type: []string{"object", "null"}, Others: schemaOf(t, start, of.Elem())}
	}
	s := &schema{Type: []string{"object", "null"}, Others: false, Properties: map[string]*schema{}}
	for field := range of.Fields() {
		property := schemaOf(t, start, field.Type)
		property.Description = field.Tag.Get("doc")
		if name := field.Tag.Get("flag"); name != "" {
			flag := start.Flag(name)
			if flag == nil {
				t.Fatalf("start has no flag --%s for the key %s", name, field.Name)
			}
			property.Description = flag.Usage + ". As --" + name + "."
			if name == "nodes" {
				property.Description += " Or a list with an entry for each node, of which the first is the control plane."
			}
			if flag.Value.Type() == "bool" || name == "cni" {
				property.Type = []string{"boolean", "string"}
			}
		}
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		s.Properties[key] = property
	}
	return s
}
