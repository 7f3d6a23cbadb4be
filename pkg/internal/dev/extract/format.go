package main

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	verbPattern = regexp.MustCompile(`%%|%([-+#0]*\d*(?:\.\d+)?)(?:\[(\d+)\])?([bcdefgoqstvxXT])`)
	// literalPattern matches what a user must type as it stands: flags and variables.
	literalPattern = regexp.MustCompile(`--[a-z][a-z-]*[a-z]|DOZEKUBE_[A-Z_]+|KUBECONFIG`)
)

// placeholder is one use of an argument. arg counts from 1.
type placeholder struct {
	arg  int
	verb string
}

func (p placeholder) String() string { return fmt.Sprintf("%%%s of argument %d", p.verb, p.arg) }

func placeholders(format string) (map[placeholder]bool, error) {
	if strings.Contains(verbPattern.ReplaceAllString(format, ""), "%") {
		return nil, errors.New("it has a % that is not a supported verb (write %% for the sign; %w does not work here)")
	}
	found := map[placeholder]bool{}
	next := 1
	for _, match := range verbPattern.FindAllStringSubmatch(format, -1) {
		if match[0] == "%%" {
			continue
		}
		if match[2] != "" {
			next, _ = strconv.Atoi(match[2])
		}
		found[placeholder{next, match[1] + match[3]}] = true
		next++
	}
	return found, nil
}

func hasWords(text string) bool {
	return strings.ContainsFunc(verbPattern.ReplaceAllString(text, ""), unicode.IsLetter)
}

// checkCall does what go vet cannot for a format that goes through a lookup.
func checkCall(format string, args []types.Type) error {
	found, err := placeholders(format)
	if err != nil {
		return err
	}
	used := map[int]bool{}
	for p := range found {
		if p.arg < 1 || p.arg > len(args) {
			return fmt.Errorf("it needs argument %d, and the call has %d", p.arg, len(args))
		}
		if !suits(p.verb[len(p.verb)-1], args[p.arg-1]) {
			return fmt.Errorf("%s does not suit type %s", p, args[p.arg-1])
		}
		used[p.arg] = true
	}
	if len(used) < len(args) {
		return fmt.Errorf("it uses %d of the call's %d arguments", len(used), len(args))
	}
	return nil
}

// suits judges basic types only, which is where the slips are.
func suits(verb byte, t types.Type) bool {
	if t == nil {
		return true
	}
	basic, ok := t.Underlying().(*types.Basic)
	if !ok || basic.Kind() == types.Invalid {
		return true
	}
	switch verb {
	case 'd':
		return basic.Info()&types.IsInteger != 0
	case 'e', 'f', 'g':
		return basic.Info()&types.IsFloat != 0
	case 's', 'q':
		methods := types.NewMethodSet(t)
		return basic.Info()&types.IsString != 0 || methods.Lookup(nil, "String") != nil || methods.Lookup(nil, "Error") != nil ||
			verb == 'q' && basic.Info()&types.IsInteger != 0
	}
	return true
}

// checkTranslation allows the placeholders in another order, as %[2]s and %[1]s.
func checkTranslation(english, translation string, isFormat bool) error {
	for _, literal := range literalPattern.FindAllString(english, -1) {
		if !strings.Contains(translation, literal) {
			return fmt.Errorf("the translation lost %s", literal)
		}
	}
	want, err := placeholders(english)
	if !isFormat && (err != nil || len(want) == 0) {
		return nil
	}
	got, err := placeholders(translation)
	if err != nil {
		return err
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the translation has %v, not %v", slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want)))
	}
	return nil
}
