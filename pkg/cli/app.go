package cli

import (
	"io"

	"github.com/dozekube/dozekube/pkg/internal/home"
	"github.com/dozekube/dozekube/pkg/internal/ui"
)

// app is what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	ui             *ui.UI

	// These are set before a command runs, from the global flags and their variables.
	dirs        home.Dirs
	profileName string
	offline     bool
}
