package dockerenv

import (
	"os"
	"slices"
	"testing"
)

func TestEachShellGetsMinikubesSyntax(t *testing.T) {
	for name, want := range map[string]string{
		"bash":       "export A=\"b c\"\nunset D;\n",
		"zsh":        "export A=\"b c\"\nunset D;\n",
		"fish":       "set -gx A \"b c\";\nset -e D;\n",
		"tcsh":       "setenv A \"b c\";\nunsetenv D;\n",
		"PowerShell": "$Env:A = \"b c\"\nRemove-Item Env:\\D -ErrorAction SilentlyContinue\n",
		"cmd":        "SET A=b c\nSET D=\n",
		"none":       "A=b c\nD\n",
	} {
		shell, err := FindShell(name)
		if got := shell.Script([]Variable{{"A", "b c"}, {Name: "D"}}); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestTheUsersOwnDaemonComesBack(t *testing.T) {
	for _, name := range clientVariables {
		t.Setenv(name, "")
		t.Setenv(earlier+name, "")
	}
	t.Setenv(active, "")
	t.Setenv("DOCKER_HOST", "unix:///mine")
	for _, profile := range []string{"first", "second"} {
		for _, v := range Set(Endpoint{Profile: profile, Address: "127.0.0.1:1", CertDir: "certs"}) {
			t.Setenv(v.Name, v.Value)
		}
		if Leave(); os.Getenv("DOCKER_HOST") != "unix:///mine" || os.Getenv("DOCKER_TLS_VERIFY") != "" {
			t.Fatalf("under %s, the nodes are looked for at %s", profile, os.Getenv("DOCKER_HOST"))
		}
	}
	if got := Unset(); !slices.Contains(got, Variable{"DOCKER_HOST", "unix:///mine"}) || !slices.Contains(got, Variable{Name: "DOCKER_CERT_PATH"}) {
		t.Errorf("got %v", got)
	}
}
