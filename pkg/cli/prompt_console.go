package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/AlecAivazis/survey/v2/terminal"
	"golang.org/x/term"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

// console stands between survey and the terminal. survey asks the terminal where
// its cursor is: it hangs on one that does not answer, as under expect or script,
// and drops keys typed before the answer. So the console answers instead, and
// hands over input a line at a time, which keeps pasted answers for the next prompts.
type console struct {
	in, out     *os.File
	interrupted <-chan struct{}
	// reply is read before typed.
	reply, typed []byte
	// line is the text on the cursor's line, and inCorner is set while survey measures the screen.
	line     string
	inCorner bool
	// brokeLine says that the last write was a bare line break.
	brokeLine bool
}

const (
	askPosition  = "\x1b[6n"
	goToCorner   = "\x1b[999;999f"
	backToCursor = "\x1b8"
	goDown       = "\x1b[1B"
)

var escapeSequence = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b(\[[0-9;?]*[A-Za-z]|[78])`) })

type consoleIn struct{ *console }

func (c consoleIn) Fd() uintptr { return c.in.Fd() }

func (c consoleIn) Read(p []byte) (int, error) {
	if len(c.reply) > 0 {
		n := copy(p, c.reply)
		c.reply = c.reply[n:]
		return n, nil
	}
	if len(c.typed) == 0 {
		keys, err := c.await()
		if len(keys) == 0 {
			return 0, err
		}
		c.typed = bytes.ReplaceAll(keys, []byte("\r\n"), []byte("\r"))
	}
	if end := bytes.IndexAny(c.typed, "\r\n"); end >= 0 {
		p = p[:min(len(p), end+1)]
	}
	n := copy(p, c.typed)
	c.typed = c.typed[n:]
	return n, nil
}

// await turns a signal into Ctrl-C, so that survey ends in good order. The read
// itself cannot be cancelled, and lasts until the process ends.
func (c *console) await() ([]byte, error) {
	keys, done := make([]byte, 4096), make(chan error, 1)
	go func() {
		n, err := c.in.Read(keys)
		keys = keys[:n]
		done <- err
	}()
	select {
	case err := <-done:
		return keys, err
	case <-c.interrupted:
		return []byte{terminal.KeyInterrupt}, nil
	}
}

type consoleOut struct{ *console }

func (c consoleOut) Fd() uintptr { return c.out.Fd() }

func (c consoleOut) Write(p []byte) (int, error) {
	text, brokeLine := string(p), c.brokeLine
	c.brokeLine = text == "\n"
	switch text {
	case goDown:
		// survey is told that it is on the last row, where it breaks the line and also goes down.
		// On any other row both would move the cursor, and the answer would be shown twice.
		if brokeLine {
			return len(p), nil
		}
	case askPosition:
		columns, rows, _ := term.GetSize(int(c.out.Fd()))
		column := cmp.Or(max(columns, 0), 80)
		if !c.inCorner {
			column = ui.Width(c.line)%column + 1
		}
		c.reply = fmt.Appendf(c.reply, "\x1b[%d;%dR", cmp.Or(max(rows, 0), 24), column)
		return len(p), nil
	case goToCorner, backToCursor:
		c.inCorner = text == goToCorner
	default:
		if strings.HasSuffix(text, "G") && strings.HasPrefix(text, "\x1b[") { // survey only ever moves to the first column.
			c.line = ""
		}
		c.line += escapeSequence().ReplaceAllString(text, "")
		c.line = c.line[strings.LastIndexAny(c.line, "\r\n")+1:]
	}
	return c.out.Write(p)
}
