package ui

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// display obeys the one way in which the UI moves the cursor.
type display struct {
	mu  sync.Mutex
	raw string
}

func (d *display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.raw += string(p)
	return len(p), nil
}

func (d *display) want(t *testing.T, want ...string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	text := d.raw
	for erase := regexp.MustCompile(`\r\x1b\[(\d+)A\x1b\[J`); ; {
		at := erase.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		up, _ := strconv.Atoi(text[at[2]:at[3]])
		above := strings.SplitAfter(text[:at[0]], "\n")
		text = strings.Join(above[:len(above)-1-up], "") + text[at[1]:]
	}
	if wanted := strings.Join(append(want, ""), "\n"); text != wanted {
		t.Errorf("the screen shows:\n%s\nwant:\n%s", text, wanted)
	}
}

func onTerminal(columns, rows int) (*UI, *display) {
	d := new(display)
	symbols := asciiSymbols
	symbols.spinner = []rune("*")
	return newUI(d, d, &screen{symbols: symbols, size: func() (int, int) { return columns, rows }}), d
}

func TestOpenStepsStayBelowOtherOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, d := onTerminal(80, 24)
		first, second := u.Step("First"), u.Step("Second")
		first.Update("pulling")
		second.Progress(1<<20, 4<<20)
		u.Info("note")
		_, _ = fmt.Fprintln(u.Out, "result")
		time.Sleep(3*time.Second + time.Millisecond)
		d.want(t, "note", "result", "* First: pulling (3s)", "* Second ####............ 25% (1.0/4.0 MiB)")

		_ = first.End(nil)
		_ = first.End(nil)
		if failure := errors.New("no"); !errors.Is(second.End(failure), failure) {
			t.Error("End lost the error")
		}
		u.Step("Forgotten")
		u.Close()
		time.Sleep(time.Second)
		d.want(t, "note", "result", "+ First (3s)", "x Second (3s)")
	})
}

func TestStepsFitASmallTerminal(t *testing.T) {
	u, d := onTerminal(20, 3)
	defer u.Close()
	u.Step("クラスターを起動しています")
	u.Step("two\nlines")
	u.Step("no room")
	d.want(t, "* クラスターを...", "* two lines")
}

func TestSuspendLeavesThePromptAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, d := onTerminal(80, 24)
		defer u.Close()
		u.Step("Work")
		resume := u.Suspend()
		_, _ = fmt.Fprintln(d, "Passphrase?")
		u.Warn("meanwhile")
		time.Sleep(time.Second)
		d.want(t, "Passphrase?")
		resume()
		d.want(t, "Passphrase?", "Warning: meanwhile", "* Work")
	})
}

func TestPlainLinesOffATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, log := new(display), new(display)
		u := New(out, log)
		step := u.Step("Fetching")
		for i := range int64(8) {
			step.Update("connected")
			step.Progress(i<<20, 10<<20)
			time.Sleep(time.Second)
		}
		u.Step("Other").Update("waiting")
		_ = step.End(nil)
		u.Success("Done")
		log.want(t, "Fetching ...", "  connected", "  50% (5.0/10.0 MiB)", "Other ...", "  Other: waiting", "Done")
		out.want(t)
	})
}

func TestTableAlignsWideCharacters(t *testing.T) {
	out := new(display)
	New(out, out).Table([]string{"名前", "X"}, [][]string{{"ab", "1"}, {"e\u0301té", "2\n3"}, {"short"}})
	out.want(t,
		"名前    X",
		"ab      1",
		"e\u0301té     2 3",
		"short")
}

func TestWrap(t *testing.T) {
	for text, want := range map[string]string{
		"short\nlines":                         "short\nlines",
		"exactly twenty cells and more":        "exactly twenty cells\nand more",
		"a-word-that-is-too-long-to-fit stays": "a-word-that-is-too-long-to-fit\nstays",
		"pour cela, exécutez : dozekube":       "pour cela,\nexécutez : dozekube",
		"一二三四五六七八九十。百千":                        "一二三四五六七八九\n十。百千",
	} {
		if got := Wrap(text, 20); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
