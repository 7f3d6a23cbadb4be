package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const i18nPackage = "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir, Export string
	GoFiles, IgnoredGoFiles []string
	Module                  struct{ Main bool }
}

// scanner finds the text given to i18n.Mark, to i18n.T and i18n.M, and to any function that
// hands its own format and arguments on to one that translates, as fault's and ui's do.
type scanner struct {
	fset *token.FileSet
	info *types.Info
	// formatAt maps a function that translates to the position of its format.
	formatAt map[any]int
	// forwards are the calls that made their function one of those.
	forwards map[*ast.CallExpr]bool

	found    messages
	problems []error
}

// scan reads the module's packages that the program imports.
func scan(root, program string) (messages, []error, error) {
	list := exec.Command("go", "list", "-deps", "-export", "-json=ImportPath,Dir,Export,GoFiles,IgnoredGoFiles,Module", program)
	list.Dir, list.Stderr = root, os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, nil, fmt.Errorf("go list: %w", err)
	}
	s := &scanner{
		fset: token.NewFileSet(), found: messages{}, forwards: map[*ast.CallExpr]bool{},
		formatAt: map[any]int{i18nPackage + ".T": 0, i18nPackage + ".M": 0},
	}
	exports := map[string]string{}
	imports := importer.ForCompiler(s.fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); { // Each package comes after its imports.
		var pkg listed
		if err := decoder.Decode(&pkg); err != nil {
			return nil, nil, err
		}
		exports[pkg.ImportPath] = pkg.Export
		if pkg.Module.Main {
			if err := s.scanPackage(pkg, imports); err != nil {
				return nil, nil, err
			}
		}
	}
	return s.found, s.problems, nil
}

func (s *scanner) scanPackage(pkg listed, imports types.Importer) error {
	var files []*ast.File
	for _, name := range slices.Concat(pkg.GoFiles, pkg.IgnoredGoFiles) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(s.fset, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	// The files of all operating systems are checked together, so that the keys are
	// the same everywhere. Their clashes are errors, but the calls still get their types.
	s.info = &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: imports, Error: func(error) {}}
	_, _ = config.Check(pkg.ImportPath, s.fset, files, s.info)

	for known := -1; known != len(s.forwards); {
		known = len(s.forwards)
		for _, file := range files {
			ast.Inspect(file, s.findForwarders)
		}
	}
	for _, file := range files {
		ast.PreorderStack(file, nil, s.visit)
	}
	return nil
}

// identity is the same for a function in its source and in its package's export data.
func (s *scanner) identity(e ast.Expr) any {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		e = selector.Sel
	}
	ident, ok := e.(*ast.Ident)
	if !ok {
		return nil
	}
	if fn, ok := s.info.ObjectOf(ident).(*types.Func); ok {
		return fn.Origin().FullName()
	}
	return s.info.ObjectOf(ident)
}

func (s *scanner) findForwarders(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.FuncDecl:
		if n.Body != nil {
			s.noteForwarder(n.Name, n.Type, n.Body)
		}
	case *ast.AssignStmt:
		if literal, ok := n.Rhs[0].(*ast.FuncLit); ok {
			s.noteForwarder(n.Lhs[0], literal.Type, literal.Body)
		}
	}
	return true
}

func (s *scanner) noteForwarder(name ast.Expr, signature *ast.FuncType, body *ast.BlockStmt) {
	var params []any
	for _, field := range signature.Params.List {
		for _, param := range field.Names {
			params = append(params, s.identity(param))
		}
	}
	format := len(params) - 2
	for n := range ast.Preorder(body) {
		call, ok := n.(*ast.CallExpr)
		if !ok || !call.Ellipsis.IsValid() || format < 0 || s.identity(name) == nil {
			continue
		}
		if at, ok := s.formatAt[s.identity(call.Fun)]; ok && s.identity(call.Args[at]) == params[format] {
			s.formatAt[s.identity(name)], s.forwards[call] = format, true
		}
	}
}

func (s *scanner) visit(n ast.Node, stack []ast.Node) bool {
	switch n := n.(type) {
	case *ast.SelectorExpr:
		if _, translates := s.formatAt[s.identity(n)]; translates {
			if call, ok := stack[len(stack)-1].(*ast.CallExpr); !ok || call.Fun != n {
				s.report(n, "%s is used as a value, which hides its messages", n.Sel.Name)
			}
		}
	case *ast.CallExpr:
		callee := s.identity(n.Fun)
		if callee == i18nPackage+".Mark" {
			if text, ok := s.literal(n.Args[0]); ok {
				s.found.add(text, false)
			}
		} else if at, translates := s.formatAt[callee]; translates && !s.forwards[n] && at < len(n.Args) {
			s.visitCall(n, at, stack)
		}
	}
	return true
}

func (s *scanner) visitCall(call *ast.CallExpr, at int, stack []ast.Node) {
	format, ok := s.literal(call.Args[at])
	if !ok {
		return
	}
	s.found.add(format, true)
	if !slices.ContainsFunc(stack, isFunction) {
		s.report(call, "%q is translated before the language is chosen; use i18n.Mark or a function", format)
	}
	if call.Ellipsis.IsValid() {
		return
	}
	var args []types.Type
	for _, arg := range call.Args[at+1:] {
		args = append(args, s.info.TypeOf(arg))
	}
	if err := checkCall(format, args); err != nil {
		s.report(call, "%q: %v", format, err)
	}
}

func isFunction(n ast.Node) bool {
	switch n.(type) {
	case *ast.FuncDecl, *ast.FuncLit:
		return true
	}
	return false
}

func (s *scanner) literal(e ast.Expr) (string, bool) {
	if v := s.info.Types[e].Value; v != nil && v.Kind() == constant.String {
		return constant.StringVal(v), true
	}
	s.report(e, "text to translate must be a literal")
	return "", false
}

func (s *scanner) report(n ast.Node, format string, args ...any) {
	s.problems = append(s.problems, fmt.Errorf("%s: %s", s.fset.Position(n.Pos()), fmt.Sprintf(format, args...)))
}
