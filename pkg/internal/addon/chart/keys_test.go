package chart

import (
	"fmt"
	"strings"
	"testing"
)

const commented = `# Default values for shop.

# -- How many pods to run.
replicas: 1
## The image.
## ref: https://example.test/images
image:
  tag: "1.0" # Overrides the version.
  repository: shop
resources: {}
  # limits:
  #   cpu: 100m
## @param debug Log more.
debug: false
script: |
  # not help
after:
hosts: [a]
db:
  size: 2Gi
`

func TestKeysHaveTheChartsOwnComments(t *testing.T) {
	packed, _ := Pack(map[string][]byte{MetadataFile: []byte("name: cache"), "values.yaml": []byte("# Its port.\nport: 6379\nglobal: {zone: a}")})
	const want = `after any <nil> ""
debug boolean false "Log more."
hosts any [a] ""
replicas integer 1 "How many pods to run."
resources any map[] ""
script string # not help
 ""
cache.port any 6379 "Its port."
db.size string 2Gi "Of the volume."
extra.key string <nil> ""
global.zone string a ""
image.repository string shop "The image. ref: https://example.test/images"
image.tag string 1.0 "Overrides the version."
`
	for _, text := range []string{commented, "\uFEFF" + strings.ReplaceAll(commented, "\n", "\r\n")} {
		archive, err := Pack(map[string][]byte{
			MetadataFile:                  []byte("name: shop\ndependencies: [{name: postgres, alias: db}]"),
			"values.yaml":                 []byte(text),
			"values.schema.json":          []byte(`{"properties": {"replicas": {"type": "integer"}}}`),
			"charts/postgres/Chart.yaml":  []byte("name: postgres"),
			"charts/postgres/values.yaml": []byte("# Of the volume.\nsize: 1Gi"),
			"charts/cache-1.0.0.tgz":      packed.Data,
		})
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for _, f := range archive.Keys(Values{"extra": map[string]any{"key": "x"}}) {
			fmt.Fprintf(&got, "%s %s %v %q\n", f.Path, f.Type, f.Default, f.Description)
		}
		if got.String() != want {
			t.Errorf("got:\n%s", &got)
		}
	}
}

func TestAValueOfAnyTypeIsReadAsYAML(t *testing.T) {
	for text, want := range map[string]string{
		"3": "3", "25%": `"25%"`, "[a, b]": `["a","b"]`, "{limits: {cpu: 1}}": `{"limits":{"cpu":1}}`, "null": "null",
		"12345678901234567890": "12345678901234567890", "[a": "", "a: b": "",
	} {
		value, err := Field{Type: Any}.Parse(text)
		if got := string(Values{"v": value}.JSON()); (err != nil) != (want == "") || err == nil && got != `{"v":`+want+"}" {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
}
