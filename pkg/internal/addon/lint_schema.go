package addon

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
)

// schemaOf returns the Go type of the common kinds, and nil for the rest.
func schemaOf(apiVersion, kind string) reflect.Type {
	return map[string]reflect.Type{
		"v1 ConfigMap":             reflect.TypeFor[corev1.ConfigMap](),
		"v1 Namespace":             reflect.TypeFor[corev1.Namespace](),
		"v1 PersistentVolumeClaim": reflect.TypeFor[corev1.PersistentVolumeClaim](),
		"v1 Pod":                   reflect.TypeFor[corev1.Pod](),
		"v1 Secret":                reflect.TypeFor[corev1.Secret](),
		"v1 Service":               reflect.TypeFor[corev1.Service](),
		"v1 ServiceAccount":        reflect.TypeFor[corev1.ServiceAccount](),
		"apps/v1 DaemonSet":        reflect.TypeFor[appsv1.DaemonSet](),
		"apps/v1 Deployment":       reflect.TypeFor[appsv1.Deployment](),
		"apps/v1 StatefulSet":      reflect.TypeFor[appsv1.StatefulSet](),
		"batch/v1 CronJob":         reflect.TypeFor[batchv1.CronJob](),
		"batch/v1 Job":             reflect.TypeFor[batchv1.Job](),
	}[apiVersion+" "+kind]
}

// checkSchema finds the misspelt fields and mistyped values that the API server
// would refuse. A decoder would stop at the first, and not say where it is.
func (l *linter) checkSchema(o object) {
	if t := schemaOf(o.GetAPIVersion(), o.GetKind()); t != nil {
		l.checkField(o, o.Object, t, nil)
	} else {
		l.checkField(o, o.Object["metadata"], reflect.TypeFor[metav1.ObjectMeta](), []any{"metadata"})
	}
}

func (l *linter) checkField(o object, v any, t reflect.Type, at []any) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	fields, isMap := v.(map[string]any)
	items, isList := v.([]any)
	decodesItself := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	switch {
	case isMap && t.Kind() == reflect.Struct && !decodesItself:
		known := jsonFields(t)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if field, ok := known[key]; ok {
				l.checkField(o, fields[key], field, under(at, key))
				continue
			}
			// A later Kubernetes may know the field, so this is only a warning.
			unknown := asProblem(textfile.UnknownKey(key, slices.Sorted(maps.Keys(known))))
			p := o.problem(unknown.Message, under(at, key)...)
			p.Hint = unknown.Hint
			l.warn(p)
		}
	case isMap && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			l.checkField(o, fields[key], t.Elem(), under(at, key))
		}
	case isList && t.Kind() == reflect.Slice:
		for i, item := range items {
			l.checkField(o, item, t.Elem(), under(at, i))
		}
	default:
		data, err := json.Marshal(v)
		if err == nil {
			err = json.Unmarshal(data, reflect.New(t).Interface())
		}
		if err != nil {
			l.add(o.problem(expected(t, decodesItself, err), at...))
		}
	}
}

func expected(t reflect.Type, decodesItself bool, err error) string {
	switch kind := t.Kind(); {
	case decodesItself:
		return err.Error()
	case kind == reflect.String:
		return i18n.T("expected text in quotes")
	case kind == reflect.Bool:
		return i18n.T("expected true or false")
	case kind == reflect.Int32 || kind == reflect.Int64:
		return i18n.T("expected a whole number")
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return i18n.T("expected base64, which b64 writes")
	case kind == reflect.Slice:
		return i18n.T("expected a list")
	}
	return i18n.T("expected keys with values")
}

func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, jsonFields(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}
