package cli

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/translations"
)

// aimedAt is the program after it has read -p name.
func aimedAt(t *testing.T, name string) (*app, *cobra.Command) {
	a := newApp(nil, io.Discard, io.Discard)
	root := newRootCmd(a)
	if err := root.PersistentFlags().Set("profile", name); err != nil {
		t.Fatal(err)
	}
	return a, root
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestSuggestionsNameTheProfileWhenABareCommandWouldMissIt(t *testing.T) {
	dir := emptyHome(t)
	wantRun(t, "stop -p big", 85, "Create it with dozekube start -p big, or see what exists with: dozekube profile list\n")
	wantRun(t, "stop", 85, "with dozekube start, or")
	wantRun(t, "status -p big -o json", 85, "dozekube start -p big,")
	wantRun(t, "status -p big --layout cluster", 14, "dozekube status -p big -o json")
	wantRun(t, "addons remove coredns -p big", 14, "dozekube addons disable coredns -p big\n")
	wantRun(t, "profile zzzzzzzz", 85, "dozekube start -p zzzzzzzz\n")

	writeFile(t, filepath.Join(dir, "file.yaml"), "apiVersion: dozekube.io/v1\nname: shop\n")
	wantRun(t, "start --static-ip 10.0.0.2 -f "+filepath.Join(dir, "file.yaml"), 14, "dozekube ip -p shop.")

	wantRun(t, "config set profile big", 0, "")
	wantRun(t, "stop -p big", 85, "with dozekube start, or")
	wantRun(t, "stop -p dozekube", 85, "dozekube start -p dozekube,")
	wantRun(t, "config set auto-pause-interval 2m", 0, "dozekube start --auto-pause-interval")
	t.Setenv("DOZEKUBE_PROFILE", "small")
	wantRun(t, "stop", 85, "with dozekube start, or")
	wantRun(t, "stop -p big", 85, "dozekube start -p big,")

	// These work on other profiles than the one in hand.
	writeFile(t, filepath.Join(dir, "profiles", "broken", "config.json"), "")
	wantRun(t, "stop --all", 38, "dozekube delete -p broken\n")
	wantRun(t, "profile list", 0, "dozekube delete -p broken\n")
	t.Setenv("DOZEKUBE_PROFILE", "broken")
	wantRun(t, "profile list -p big", 0, "dozekube delete\n")
}

func TestOnlyOurOwnWordsAreAimed(t *testing.T) {
	dir := emptyHome(t)
	a, _ := aimedAt(t, "big")
	message := i18n.M("%s: %v. Run dozekube node add or dozekube kubectl -- get pods, then %s",
		"dozekube stop", io.EOF, i18n.M("kubectl get nodes, dozekube delete --all or dozekube start -p %s", "kubectl get x"))
	const want = "dozekube stop: EOF. Run dozekube node add -p big or dozekube kubectl -p big -- get pods, then kubectl --context big get nodes, dozekube delete --all or dozekube start -p kubectl get x"
	if got := a.ui.Text(message); got != want {
		t.Errorf("got %s", got)
	}
	writeFile(t, filepath.Join(dir, "kubeconfig"), "current-context: big\n")
	if got := a.ui.Text(message); got != strings.Replace(want, " --context big", "", 1) {
		t.Errorf("got %s", got)
	}
}

// eachLiteral visits the strings in the calls of the command line's packages, with the name of the function called.
func eachLiteral(t *testing.T, visit func(place, callee, text string)) {
	files := token.NewFileSet()
	for _, dir := range []string{".", "../internal"} {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(filepath.ToSlash(path), "/dev/") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for node := range ast.Preorder(file) {
				if call, ok := node.(*ast.CallExpr); ok {
					callee, isMethod := call.Fun.(*ast.SelectorExpr)
					for i, arg := range call.Args {
						for sum, ok := arg.(*ast.BinaryExpr); ok && i > 0; sum, ok = arg.(*ast.BinaryExpr) {
							arg = sum.X // A command that is put together begins with its name.
						}
						if literal, ok := arg.(*ast.BasicLit); ok && isMethod && literal.Kind == token.STRING {
							text, _ := strconv.Unquote(literal.Value)
							visit(files.Position(arg.Pos()).String(), callee.Sel.Name+strings.Repeat("'s argument", min(i, 1)), text)
						}
					}
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestEverySuggestedCommandParsesAndIsAimed(t *testing.T) {
	emptyHome(t)
	a, root := aimedAt(t, "big")
	aiming := []string{"Next", "Info", "Warn", "Success", "M", "Mark"}
	// Inside a sentence a command ends at its first plain word. After a colon it takes the rest of the line.
	inline, placeholder := regexp.MustCompile(`^( [-%A-Z][^ ,]*| big)*`), regexp.MustCompile(`%(\[\d\])?[sqdv]`)
	checked := 0
	eachLiteral(t, func(place, callee, text string) {
		if strings.HasPrefix(text, "dozekube version:") || strings.HasPrefix(text, "#") {
			return // It is a result, or a comment in a file.
		}
		aimed := a.ui.Aim(text)
		if aimed != text && !slices.Contains(aiming, callee) {
			t.Errorf("%s: the command in %s cannot get its -p. Put it in a next step, or in an i18n.M", place, callee)
		}
		if strings.Contains(text, "-p %") && strings.Contains(text, "dozekube ") && !strings.Contains(text, "addons disable %s -p") && !strings.HasPrefix(text, "Other commands") {
			t.Errorf("%s: leave -p out for the profile in hand", place)
		}
		for _, after := range regexp.MustCompile(`: dozekube [a-z][a-z-]*`).FindAllStringIndex(aimed, -1) {
			if !slices.ContainsFunc(mentions(root, aimed), func(m mention) bool { return m.start == after[0]+2 }) {
				t.Errorf("%s: no such command%s", place, aimed[after[0]:after[1]])
			}
		}
		for _, m := range mentions(root, aimed) {
			if m.cmd == nil {
				continue
			}
			rest, _, _ := strings.Cut(aimed[m.end:], "\n")
			whole := strings.HasSuffix(aimed[:m.start], ": ")
			if !whole {
				rest = inline.FindString(rest)
			}
			_, fresh := aimedAt(t, "big")
			cmd, _, _ := fresh.Find(strings.Fields(aimed[m.start:m.end])[1:])
			words := strings.Fields(placeholder.ReplaceAllString(strings.TrimRight(rest, ".)"), "2m"))
			err := cmd.ParseFlags(words)
			if !whole && err != nil && strings.Contains(err.Error(), "needs an argument") {
				err = nil // The sentence only names the flag.
			}
			if err == nil && whole && !cmd.Flag("help").Changed {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			if checked++; err != nil {
				t.Errorf("%s: %s%s: %v", place, aimed[m.start:m.end], rest, err)
			}
		}
	})
	if checked < 50 {
		t.Errorf("only %d commands were found", checked)
	}
}

func TestTranslationsSuggestTheSameCommands(t *testing.T) {
	emptyHome(t)
	a, root := aimedAt(t, "big")
	commands := func(text string) (all []string) {
		text = a.ui.Aim(text)
		for _, m := range mentions(root, text) {
			all = append(all, text[m.start:m.end])
		}
		return append(slices.Sorted(slices.Values(all)), strconv.Itoa(strings.Count(text, " big")))
	}
	numbers := strings.NewReplacer("[1]", "", "[2]", "", "[3]", "", "[4]", "")
	names, _ := fs.Glob(translations.Files, "*.json")
	for _, name := range names {
		var catalog i18n.Catalog
		if data, err := fs.ReadFile(translations.Files, name); err != nil || json.Unmarshal(data, &catalog) != nil {
			t.Fatal(name, err)
		}
		for english, translated := range catalog.Messages {
			for _, m := range mentions(root, translated) {
				if command := translated[m.start:m.flagAt(translated)]; !strings.Contains(numbers.Replace(english), numbers.Replace(command)) {
					t.Errorf("%s: -p would follow %q", name, command)
				}
			}
			if want, got := commands(english), commands(translated); translated != "" && !slices.Equal(got, want) {
				t.Errorf("%s: %q has %q, want %q", name, translated, got, want)
			}
		}
	}
}
