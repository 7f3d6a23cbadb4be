package cli

import (
	"io"
	"reflect"
	"strings"
	"text/template"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// parseFormat checks the Go template of a --format flag, before anything is done.
func parseFormat[T any](text string) (func(T) string, error) {
	parsed, err := template.New("format").Parse(text)
	if err == nil {
		err = parsed.Execute(io.Discard, new(T))
	}
	if err != nil {
		var fields []string
		for field := range reflect.TypeFor[T]().Fields() {
			fields = append(fields, "{{."+field.Name+"}}")
		}
		return nil, fault.BadValue.Wrap(err, "%s", "--format").Next("Use one of: %s", strings.Join(fields, ", "))
	}
	return func(data T) string {
		var out strings.Builder
		if err := parsed.Execute(&out, data); err != nil { // It is in a branch that the check did not take.
			return err.Error()
		}
		return out.String()
	}, nil
}
