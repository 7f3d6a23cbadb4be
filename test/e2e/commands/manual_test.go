//go:build long

package commands

import (
	"cmp"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

var (
	tableRow    = regexp.MustCompile(`(?m)^\| (.*) \| (same|differs|absent) \|(.*)\|$`)
	quoted      = regexp.MustCompile("`([^`]+)`")
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) {2,}\S`)
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)=`)
	notActedOn  = regexp.MustCompile(`unknown flag|is not supported`)
)

// TestLongManualAgainstMinikube holds the manual's table to the real minikube's
// help: each command has a row, and each flag is taken or named in that row.
func TestLongManualAgainstMinikube(t *testing.T) {
	h, minikube := harness.New(t), harness.Client(t, "minikube")
	h.Env = []string{"HOME=" + h.Dir, "MINIKUBE_HOME=" + h.Dir, "MINIKUBE_WANTUPDATENOTIFICATION=false"}
	type row struct{ verdict, how string }
	rows, seen := map[string]row{}, map[string]bool{}
	for _, cells := range tableRow.FindAllStringSubmatch(read(t, harness.Root(), "site", "content", "minikube.md"), -1) {
		for _, name := range quoted.FindAllStringSubmatch(cells[1], -1) {
			rows[name[1]] = row{cells[2], cells[3]}
		}
	}

	var walk func(command string, parent row)
	walk = func(command string, parent row) {
		cmd := exec.Command(minikube, words(command+" --help")...)
		cmd.Env = h.Environ()
		help, here := harness.Finish(cmd), cmp.Or(rows[command], parent)
		must(t, help.Err())
		seen[command] = true
		_, list, _ := strings.Cut(help.Stdout, "Commands:\n")
		for _, sub := range helpCommand.FindAllStringSubmatch(list, -1) {
			if command != "completion" { // Its shells are arguments here.
				walk(strings.TrimSpace(command+" "+sub[1]), here)
			}
		}
		ours := h.Run(words(command + " --help")...)
		switch {
		case command == "":
			return
		case here.verdict == "":
			t.Errorf("the table lacks %s", command)
		case (here.verdict == "absent") != (ours.Code == 14):
			t.Errorf("the table says %s of %s", here.verdict, ours)
		case here.verdict == "absent":
			contains(t, ours.Stderr, "has no "+command)
			return
		}
		for _, flag := range helpFlag.FindAllStringSubmatch(help.Stdout, -1) {
			// Surplus arguments, or the lack of a cluster, end the command before it does anything.
			for _, spelling := range words(flag[1] + " " + flag[2]) {
				r := h.Run(words(command + " " + spelling + "=1 a b c")...)
				known := !strings.Contains(r.Stderr, "unknown flag")
				if command == "start" && known || command != "kubectl" && !notActedOn.MatchString(r.Stderr) {
					continue
				}
				if !strings.Contains(here.how, "`"+flag[2]+"`") && !strings.Contains(here.how, "`"+flag[1]+"`") {
					t.Errorf("the row of %s does not name %s: %s", command, flag[2], r)
				}
			}
		}
	}
	walk("", row{})
	for command := range rows {
		if !seen[command] {
			t.Errorf("minikube has no command %s", command)
		}
	}
}
