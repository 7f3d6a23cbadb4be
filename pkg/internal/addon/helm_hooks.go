package addon

import (
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

const hookAnnotation = "helm.sh/hook"

// helmHook judges an object from the output of `helm template`. Only a hook that Helm
// would create at an install is applied. Tests are dropped, and the others get a note.
func (o object) helmHook() (apply bool, note *Problem) {
	events := strings.FieldsFunc(strings.ToLower(o.GetAnnotations()[hookAnnotation]), func(r rune) bool { return r == ',' || r == ' ' })
	if len(events) == 0 {
		return true, nil
	}
	if events = slices.DeleteFunc(events, func(event string) bool { return strings.HasPrefix(event, "test") }); len(events) == 0 {
		return false, nil
	}
	apply = slices.ContainsFunc(events, func(event string) bool { return strings.HasSuffix(event, "-install") })
	name, when := o.GetKind()+" "+o.GetName(), strings.Join(events, ", ")
	message := i18n.T("%s is a Helm hook (%s), and is left out", name, when)
	if apply {
		message = i18n.T("%s is a Helm hook (%s), and is applied as an ordinary object", name, when)
	}
	p := o.problem(message, "metadata", "annotations", hookAnnotation)
	p.Warning, p.Hint = true, i18n.T("To have hooks run in their turn, add the chart itself: dozekube addons add CHART")
	return apply, &p
}
