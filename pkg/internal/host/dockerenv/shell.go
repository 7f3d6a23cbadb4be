package dockerenv

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// Shell is one shell's way to write variables.
type Shell struct {
	// set takes a name and an escaped value, unset a name, and apply the command that prints them.
	set, unset, apply string
	comment           string
	// escapes are pairs of a character and how to write it in a value.
	escapes []string
}

var (
	posix = Shell{`export %s="%s"`, "unset %s;", "eval $(%s)", "#", []string{`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`"}}
	power = Shell{
		`$Env:%s = "%s"`, `Remove-Item Env:\%s -ErrorAction SilentlyContinue`, "& %s --shell powershell | Invoke-Expression", "#",
		[]string{"`", "``", `"`, "`\"", "$", "`$"},
	}
	shells = map[string]Shell{
		"bash": posix, "zsh": posix, "sh": posix, "powershell": power, "pwsh": power,
		"fish":  {`set -gx %s "%s";`, "set -e %s;", "%s | source", "#", []string{`\`, `\\`, `"`, `\"`, "$", `\$`}},
		"tcsh":  {set: `setenv %s "%s";`, unset: "unsetenv %s;", escapes: []string{`"`, `"\""`, "$", `"\$"`, "`", "\"\\`\"", "!", `\!`}},
		"cmd":   {"SET %s=%s", "SET %s=", `@FOR /f "tokens=*" %%i IN ('%s --shell cmd') DO @%%i`, "REM", nil},
		"emacs": {set: `(setenv "%s" "%s")`, unset: `(setenv "%s" nil)`, escapes: []string{`\`, `\\`, `"`, `\"`}},
		"none":  {set: "%s=%s", unset: "%s"},
	}
)

// ShellNames are those that FindShell takes.
func ShellNames() []string { return slices.Sorted(maps.Keys(shells)) }

// FindShell returns the shell of that name, or the user's own for no name.
func FindShell(name string) (Shell, error) {
	if name == "" {
		own := strings.TrimSuffix(filepath.Base(os.Getenv("SHELL")), ".exe")
		if shell, ok := shells[own]; ok {
			return shell, nil
		} else if runtime.GOOS == "windows" {
			return power, nil
		}
		return posix, nil
	}
	shell, ok := shells[strings.ToLower(name)]
	if !ok {
		return Shell{}, fault.BadValue.New("%q is not valid", name).Next("Use one of: %s", strings.Join(ShellNames(), ", "))
	}
	return shell, nil
}

// Script sets and unsets the variables.
func (s Shell) Script(variables []Variable) string {
	var text strings.Builder
	escape := strings.NewReplacer(s.escapes...)
	for _, v := range variables {
		if v.Value == "" {
			fmt.Fprintf(&text, s.unset+"\n", v.Name)
		} else {
			fmt.Fprintf(&text, s.set+"\n", v.Name, escape.Replace(v.Value))
		}
	}
	return text.String()
}

// Failure is a script that fails, so that a build which follows `eval … &&` does not go to another daemon.
func (s Shell) Failure(code int) string {
	if s.set != posix.set {
		return ""
	}
	return fmt.Sprintf("false exit code %d\n", code)
}

// Hint is a comment on how to apply what command prints. It is empty for a shell that would trip over one.
func (s Shell) Hint(command string) string {
	if s.comment == "" {
		return ""
	}
	return fmt.Sprintf("%[1]s %[2]s\n%[1]s %[3]s\n", s.comment, i18n.T("To use these in your shell, run:"), fmt.Sprintf(s.apply, command))
}
