package cli

import (
	"io"

	"github.com/spf13/viper"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// app is what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	ui             *ui.UI
	// args is the command line.
	args []string
	// interrupted is closed by Ctrl-C or SIGTERM.
	interrupted <-chan struct{}

	// calledAs is the name of the link or the copy through which the program was called.
	calledAs string

	terminal terminalPrompter
	// prompts, if set, answers in place of the terminal.
	prompts prompter

	// These are set before a command runs, from the global flags and their variables.
	dirs        home.Dirs
	profileName string
	offline     bool
	settings    *viper.Viper
	// profileKnown says that profileName takes the variables and the saved defaults into account.
	profileKnown bool
	// completing is set for a shell's completion, which does what it can, and never complains.
	completing bool
	// file is the cluster file that start names, or nil.
	file *clusterfile.File
	// extraConfig is what start was given as --extra-config.
	extraConfig []string

	// started is set once cobra has accepted the command line, and helpErr if it only seemed to.
	started bool
	helpErr error
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, ui: ui.New(stdout, stderr)}
	a.terminal.app = a
	return a
}
