package addon

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Problem is a fault in one of an addon's files.
type Problem struct {
	// File is empty if the message already says where the fault is.
	File string
	// Line is 0 if the fault is with the whole file.
	Line    int
	Message string
	// Hint is a sentence on how to correct the fault, if the message needs one.
	Hint string
	// Warning marks advice, which does not stop the addon from working.
	Warning bool
}

func (p Problem) Error() string {
	switch {
	case p.File == "":
		return p.Message
	case p.Line == 0:
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems is what checking an addon found.
type Problems []Problem

// Errors returns the problems that are not warnings.
func (ps Problems) Errors() Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Warning })
}

// asProblem keeps a Problem as it is, and takes any other error to name its own file.
func asProblem(err error) Problem {
	if p, ok := err.(Problem); ok { //nolint:errorlint // A wrapped Problem has a longer message to keep.
		return p
	}
	p := Problem{Message: err.Error()}
	if e, ok := errors.AsType[*fault.Error](err); ok && e.HasOwnAdvice() {
		p.Hint = e.NextStep()
	}
	return p
}

// lineOf follows a path of mapping keys and sequence indexes from n, and
// returns the line of the deepest step that exists.
func lineOf(n *yaml.Node, path ...any) int {
	if n == nil {
		return 1
	}
	if n.Kind == yaml.DocumentNode && len(n.Content) > 0 {
		n = n.Content[0]
	}
	line := max(n.Line, 1)
	for _, step := range path {
		var next *yaml.Node
		if i, ok := step.(int); ok && n.Kind == yaml.SequenceNode && i < len(n.Content) {
			next, line = n.Content[i], n.Content[i].Line
		}
		for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if n.Content[i].Value == step {
				next, line = n.Content[i+1], n.Content[i].Line
			}
		}
		if next == nil {
			break
		}
		n = next
	}
	return line
}
