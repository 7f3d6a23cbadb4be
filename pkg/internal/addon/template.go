package addon

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// scope is what a template sees. It holds copies of chosen fields, so that the
// stored format can change and keys and logins stay out of addons' reach.
type scope struct {
	Values  map[string]any
	Images  map[string]string
	Profile profileFacts
	Node    nodeFacts
	Cluster map[string]any

	used *budget
}

type profileFacts struct {
	Name, Driver, KubernetesVersion, Network string
	Isolated, OwnCNI                         bool
	Published                                map[int]int
	Nodes                                    []nodeFacts
}

type nodeFacts struct {
	Name, Role, IP, HostIP, Arch, PodCIDR string
	Index                                 int
	// These have one entry for each of the cluster's families. A node may lack a HostIP.
	IPs, HostIPs, PodCIDRs []string
}

func factsOf(p *profile.Profile, n profile.Node) nodeFacts {
	pods := p.Network().NodeRanges(n.Index).Strings()
	facts := nodeFacts{Name: n.Name, Role: string(n.Role), IP: n.IP, IPs: p.Addresses(n), Arch: n.Arch, PodCIDR: pods[0], PodCIDRs: pods, Index: n.Index}
	for _, family := range p.Network().Families() {
		if ip := map[layout.Family]string{layout.IPv4: n.HostIP, layout.IPv6: n.HostIPv6}[family]; ip != "" {
			facts.HostIP, facts.HostIPs = cmp.Or(facts.HostIP, ip), append(facts.HostIPs, ip)
		}
	}
	return facts
}

func (a *Addon) scope(p *profile.Profile, node profile.Node) (*scope, error) {
	if missing := a.Missing(p); len(missing) > 0 {
		var names, flags []string
		for _, s := range missing {
			names, flags = append(names, s.Name), append(flags, "--set "+s.Name+"=VALUE")
		}
		return nil, fault.BadValue.New("%s needs a value for: %s", a.Name, strings.Join(names, ", ")).
			Next("Add %s, or answer the questions of: dozekube addons configure %s", strings.Join(flags, " "), a.Name)
	}
	values, err := a.Values(p)
	if err != nil {
		return nil, err
	}
	refs := a.ImageRefs(p)
	for _, ref := range refs {
		if err := checkImageRef(ref); err != nil {
			return nil, err
		}
	}
	sc := &scope{
		used:   &budget{},
		Values: map[string]any{}, Images: refs, Node: factsOf(p, node), Cluster: clusterFacts(p),
		Profile: profileFacts{Name: p.Name, Driver: string(p.Driver), KubernetesVersion: p.KubernetesVersion, Network: p.SharedNetwork, Isolated: p.Isolated, OwnCNI: p.OwnCNI, Published: p.Published},
	}
	for _, n := range p.Nodes {
		sc.Profile.Nodes = append(sc.Profile.Nodes, factsOf(p, n))
	}
	for _, s := range a.Settings {
		sc.set(s, values[s.Name])
	}
	return sc, nil
}

// set also stores the value under its name in camel case, since a template
// cannot write a hyphen after a dot.
func (sc *scope) set(s *Setting, v profile.Value) {
	typed := s.Type.typed(v.Text)
	if s.Type == TypeList {
		items := make([]any, len(v.List))
		for i, item := range v.List {
			items[i] = s.Items.typed(item)
		}
		typed = items
	}
	sc.Values[s.Name], sc.Values[camelCase(s.Name)] = typed, typed
}

func camelCase(name string) string {
	words := strings.Split(name, "-")
	for i, word := range words[1:] {
		if word != "" {
			words[i+1] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

// output is a rendered file, which knows where each of its lines came from.
type output struct {
	display string
	data    []byte
	// lines holds the template's line for each line of data. It is nil if they are the same.
	lines []int
}

func (o *output) blank() bool { return len(bytes.TrimSpace(o.data)) == 0 }

// problem reports a fault on a line of the output against the line that wrote it.
func (o *output) problem(line int, message string) Problem {
	if len(o.lines) > 0 && line > 0 {
		line = o.lines[min(line, len(o.lines))-1]
	}
	return Problem{File: o.display, Line: line, Message: message}
}

// render returns a text file as UTF-8 with Unix line ends, executed if it is a template.
func (s *source) render(sc *scope) (*output, error) {
	text, err := textfile.DecodeUpTo(s.display, bytes.NewReader(s.data), maxBytes)
	if err != nil {
		return nil, asProblem(err)
	}
	if !s.isTemplate() {
		return &output{display: s.display, data: text}, nil
	}
	return execute(s.display, string(text), sc)
}

// execute only checks the syntax if sc is nil.
func execute(display, text string, sc *scope) (*output, error) {
	used := &budget{}
	if sc != nil {
		used = sc.used
	}
	t, all, depth := template.New("").Option("missingkey=error"), funcs(), 0
	all["include"] = func(name string, data any) (string, error) {
		// Each include starts afresh the count by which text/template stops a recursion.
		if depth++; depth > maxDepth {
			return "", errors.New(i18n.T("a template includes itself"))
		}
		defer func() { depth-- }()
		w := &tracer{used: used, included: true}
		err := t.ExecuteTemplate(w, name, data)
		return string(w.data), err
	}
	if _, err := t.Funcs(used.limit(all)).Parse(text); err != nil {
		return nil, templateProblem(display, err)
	}
	if sc == nil {
		return &output{display: display}, nil
	}
	w := newTracer(t, text)
	w.used = used
	late := Problem{File: display, Message: i18n.T("the template did not finish in %s", renderTime)}
	if used.timeLeft() <= 0 {
		return nil, late
	}
	began := time.Now()
	defer func() { used.elapsed.Add(int64(time.Since(began))) }()
	done := make(chan error, 1)
	go func() { done <- t.Execute(w, sc) }()
	select {
	case err := <-done:
		if err != nil {
			return nil, templateProblem(display, err)
		}
	case <-time.After(used.timeLeft()):
		// A template cannot be cancelled. Its next call of a function ends it, or else the command's exit.
		return nil, late
	}
	return &output{display: display, data: w.data, lines: w.lines}, nil
}

// templateProblem turns "template: :LINE:COLUMN: executing ... at <X>: TEXT" into a Problem.
func templateProblem(display string, err error) error {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	match := regexp.MustCompile(`(?s)^template: :(\d+):(?:\d+:)? (?:executing "[^"]*" at )?(.*)`).FindStringSubmatch(err.Error())
	if match == nil {
		return Problem{File: display, Message: err.Error()}
	}
	line, _ := strconv.Atoi(match[1])
	return Problem{File: display, Line: line, Message: match[2]}
}

// tracer collects a template's output up to the size limit, and notes the
// template's line for each line of it. text/template writes literal text as the
// very slice that the parse tree holds, so its address tells where it stood.
type tracer struct {
	data    []byte
	lines   []int
	literal map[*byte]int
	current int
	used    *budget
	// included text is a function's result, and needs no lines.
	included bool
}

func newTracer(t *template.Template, text string) *tracer {
	w := &tracer{literal: map[*byte]int{}, current: 1}
	for _, each := range t.Templates() {
		if each.Tree == nil {
			continue
		}
		offset, line := 0, 1
		walkText(each.Root, func(n *parse.TextNode) {
			line += strings.Count(text[offset:n.Pos], "\n")
			offset = int(n.Pos)
			w.literal[&n.Text[0]] = line
		})
	}
	return w
}

// walkText visits the literal text under n in the order of the source.
func walkText(n parse.Node, visit func(*parse.TextNode)) {
	var branch *parse.BranchNode
	switch n := n.(type) {
	case *parse.TextNode:
		if len(n.Text) > 0 {
			visit(n)
		}
	case *parse.ListNode:
		for i := 0; n != nil && i < len(n.Nodes); i++ {
			walkText(n.Nodes[i], visit)
		}
	case *parse.IfNode:
		branch = &n.BranchNode
	case *parse.RangeNode:
		branch = &n.BranchNode
	case *parse.WithNode:
		branch = &n.BranchNode
	}
	if branch != nil {
		walkText(branch.List, visit)
		walkText(branch.ElseList, visit)
	}
}

func (w *tracer) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if len(w.data)+len(p) > maxBytes {
		return 0, errors.New(i18n.T("the template writes more than %d MiB", maxMiB))
	}
	if w.included {
		w.data = append(w.data, p...)
		return len(p), nil
	}
	if w.used.output.Add(int64(len(p))) > maxOutputMiB<<20 {
		return 0, errors.New(i18n.T("the templates write more than %d MiB in all", maxOutputMiB))
	}
	start, isLiteral := w.literal[&p[0]]
	if isLiteral {
		w.current = start
	}
	for line := range bytes.Lines(p) {
		if len(w.data) == 0 || w.data[len(w.data)-1] == '\n' {
			w.lines = append(w.lines, w.current)
		}
		w.data = append(w.data, line...)
		if isLiteral && line[len(line)-1] == '\n' {
			w.current++
		}
	}
	return len(p), nil
}
