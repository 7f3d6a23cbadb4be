package ssh

import (
	"errors"
	"io"

	"golang.org/x/sys/windows"
)

// rawScreen makes a console show a remote terminal's output as it is. It would add a carriage return to each line feed, which garbles an editor.
func rawScreen(screen int) (restore func()) {
	var mode uint32
	console := windows.Handle(screen)
	if windows.GetConsoleMode(console, &mode) != nil ||
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING|windows.DISABLE_NEWLINE_AUTO_RETURN) != nil {
		return func() {}
	}
	return func() { _ = windows.SetConsoleMode(console, mode) }
}

// rawKeys passes on Ctrl+Z, which Go takes for the end of a console's input.
func rawKeys(console io.Reader) io.Reader { return keys{console} }

type keys struct{ console io.Reader }

func (k keys) Read(p []byte) (int, error) {
	n, err := k.console.Read(p)
	if n == 0 && errors.Is(err, io.EOF) {
		return copy(p, "\x1a"), nil
	}
	return n, err
}
