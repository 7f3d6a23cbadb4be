package ui

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes asks the console to obey ANSI escapes, which old ones cannot.
func enableEscapes(f *os.File) bool {
	var mode uint32
	console := windows.Handle(f.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
