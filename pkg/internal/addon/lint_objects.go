package addon

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// podSpec returns the pod of a workload and the path to it, or nil for any other object.
func podSpec(o *unstructured.Unstructured) (map[string]any, []any) {
	var keys []string
	switch o.GetKind() {
	case "Pod":
		keys = []string{"spec"}
	case "Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job":
		keys = []string{"spec", "template", "spec"}
	case "CronJob":
		keys = []string{"spec", "jobTemplate", "spec", "template", "spec"}
	default:
		return nil, nil
	}
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, keys...)
	spec, _ := found.(map[string]any)
	at := make([]any, len(keys))
	for i, key := range keys {
		at[i] = key
	}
	return spec, at
}

// under returns a path that shares no storage with at.
func under(at []any, steps ...any) []any { return slices.Concat(at, steps) }

func (l *linter) checkObject(o object) {
	l.checkSchema(o)
	spec, at := podSpec(o.Unstructured)
	for _, list := range []string{"initContainers", "containers"} {
		containers, _ := spec[list].([]any)
		for i, item := range containers {
			c, _ := item.(map[string]any)
			l.checkContainer(o, c, under(at, list, i))
		}
	}
}

func (l *linter) checkContainer(o object, c map[string]any, at []any) {
	if image, _ := c["image"].(string); image == "" {
		l.add(o.problem(missingKey("image").Error(), at...))
	} else if err := checkImageRef(image); err != nil {
		l.add(o.problem(err.Error(), under(at, "image")...))
	}
	if period, _, _ := unstructured.NestedInt64(c, "startupProbe", "periodSeconds"); c["readinessProbe"] != nil && period != 1 {
		message := i18n.T("this readiness probe can report ready 10 s late: add a startupProbe with periodSeconds: 1 and failureThreshold: 300")
		l.warn(o.problem(message, under(at, "readinessProbe")...))
	}
}

func (l *linter) checkEndpoints(objects []object) {
	for i, e := range l.addon.Endpoints {
		isService := func(o object) bool {
			return o.GetKind() == "Service" && o.GetName() == e.Service && (o.GetNamespace() == e.Namespace || o.GetNamespace() == "")
		}
		if !slices.ContainsFunc(objects, isService) {
			err := errors.New(i18n.T("no manifest has the Service %s", e.Namespace+"/"+e.Service))
			l.warn(l.addon.spec.problem(err, "endpoints", i, "service"))
		}
	}
}

// checkUnit looks for what systemd would skip with only a line in its journal.
func (l *linter) checkUnit(f nodeFile) {
	keys := map[string]bool{}
	number, section, continued := 0, "", false
	for line := range strings.Lines(string(f.Data)) {
		number++
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		key, _, isSetting := strings.Cut(line, "=")
		switch {
		case continued || line == "":
		case strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]"):
			section = line
		case isSetting && section != "":
			keys[section+strings.TrimSpace(key)] = true
		default:
			l.add(f.out.problem(number, i18n.T("expected KEY=VALUE under a [Section]")))
		}
		continued = strings.HasSuffix(line, `\`)
	}
	if path.Ext(f.unit) == ".service" && !keys["[Service]ExecStart"] && !keys["[Service]ExecStop"] {
		l.add(f.out.problem(1, missingKey("ExecStart").Error()))
	}
}

// The marks stand at each end of lint's trial texts, so that a changed one can be found.
const (
	openMark, closeMark = "lintopen", "lintclose"
	// awkwardText means something in YAML, in a unit and in a container's arguments.
	awkwardText = openMark + ` "a": 'b' #c %n $$d $(E) \f` + "\n- g " + closeMark
)

// checkQuoting renders with awkward text in a free-text setting, and warns
// where it does not arrive as it was given.
func (l *linter) checkQuoting(s *Setting) {
	if t := s.scalar(); t != TypeString && t != TypeSecret || s.pattern != nil {
		return
	}
	r := l.render(l.addon.sampleWith(s, awkwardText))
	unquoted := func(p Problem, function string) {
		p.Message = i18n.T("some values of %s would be changed here: pass it through %s", s.Name, function)
		l.warn(p)
	}
	for _, err := range r.errs {
		unquoted(asProblem(err), "quote")
	}
	for _, o := range r.objects {
		_, podPath := podSpec(o.Unstructured)
		eachString(o.Object, nil, func(text string, at []any) {
			switch {
			case !strings.Contains(text, openMark):
			case podPath != nil && isExpanded(at) && strings.Contains(text, awkwardText):
				unquoted(o.problem("", at...), "noExpand | quote")
			case !strings.Contains(text, closeMark):
				unquoted(o.problem("", at...), "quote")
			}
		})
	}
	for _, f := range r.files {
		if before, _, found := bytes.Cut(f.Data, []byte(awkwardText)); found && strings.HasPrefix(f.Path, layout.UnitDir+"/") {
			unquoted(f.out.problem(1+bytes.Count(before, []byte("\n")), ""), "arg")
		}
	}
}

// isExpanded reports whether Kubernetes rewrites $(NAME) and $$ in the field at this path.
func isExpanded(at []any) bool {
	return isExpandedPath(strings.TrimSpace(fmt.Sprintln(at...)))
}

var isExpandedPath = lazyPattern(`ontainers \d+ ((command|args) \d+|env \d+ value)$`)

func eachString(v any, at []any, visit func(text string, at []any)) {
	switch v := v.(type) {
	case string:
		visit(v, at)
	case []any:
		for i, item := range v {
			eachString(item, under(at, i), visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			eachString(v[key], under(at, key), visit)
		}
	}
}

// sampleCertificate is a valid value of TypeCertificate that secures nothing.
func sampleCertificate() string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	// Neither call can fail for this key. If one did, the sample would only be refused.
	cert, _ := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}
