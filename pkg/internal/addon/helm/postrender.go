package helm

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// PostRenderCommand is the hidden subcommand of `addons` that calls PostRender.
const PostRenderCommand = "post-render"

const (
	programVariable = "DOZEKUBE_POST_RENDERER"
	stampVariable   = "DOZEKUBE_POST_RENDERER_STAMP"
	pluginName      = "dozekube"
)

// plugin makes dozekube a post-renderer. Helm would split a path at its spaces, but not a variable.
const plugin = `apiVersion: v1
type: postrenderer/v1
name: ` + pluginName + `
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${` + programVariable + `}
      args: [addons, ` + PostRenderCommand + `]
`

// Stamp is what a release's objects get on their way from the chart to the cluster.
type Stamp struct {
	apply.Stamp
	// ReleaseNamespace is that of the objects that name none.
	ReleaseNamespace string
	// Omissions are taken out of the objects.
	Omissions []apply.Omission
}

// install puts the plugin where only one call of Helm finds it, and returns that call's variables.
func (s Stamp) install(dir folder, program string) ([]string, error) {
	if program == "" {
		return nil, errors.New("the path of dozekube's own program is not known")
	}
	data, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	env := []string{"HELM_PLUGINS=" + dir.path("plugins"), programVariable + "=" + program, stampVariable + "=" + string(data)}
	return env, dir.write("plugins/"+pluginName+"/plugin.yaml", []byte(plugin))
}

// PostRender is called by Helm, with all that a chart has rendered.
func PostRender(in io.Reader, out io.Writer) error {
	var stamp Stamp
	if json.Unmarshal([]byte(os.Getenv(stampVariable)), &stamp) != nil {
		return fault.Usage.New("only Helm runs this command")
	}
	text, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	documents, err := decode(text)
	if err != nil {
		return err
	}
	stamp.apply(documents)
	inNamespace(flatten(documents), stamp.ReleaseNamespace, func(objects []*Object) { apply.Omit(objects, stamp.Omissions) })
	if text, err = encode(documents); err != nil {
		return err
	}
	// Helm takes no output at all for a failure.
	_, err = out.Write(append([]byte("\n# "+stamp.Addon+"\n"), text...))
	return err
}

// Preview returns the objects from Template as a release would have them.
func (s Stamp) Preview(rendered []*Object) (objects []*Object) {
	for _, o := range rendered {
		o = o.DeepCopy()
		o.SetNamespace(cmp.Or(o.GetNamespace(), s.ReleaseNamespace))
		objects = append(objects, o)
	}
	s.apply(objects)
	return objects
}

// apply touches no field that cannot be changed, so that the user's own `helm upgrade`, which adds nothing, still works.
func (s Stamp) apply(documents []*Object) {
	documents = slices.DeleteFunc(slices.Clone(documents), isTest)
	protect(documents)
	objects := slices.DeleteFunc(flatten(documents), isTest)
	originals := make([]*Object, len(objects))
	for i, o := range objects {
		originals[i] = o.DeepCopy()
		o.SetNamespace(cmp.Or(o.GetNamespace(), s.ReleaseNamespace))
	}
	s.Apply(objects)
	for i, o := range objects {
		apply.DropDigest(o)
		o.SetNamespace(originals[i].GetNamespace())
		if o.GetKind() == "Job" && !IsHook(o) {
			o.Object["spec"] = originals[i].Object["spec"]
		}
	}
}
