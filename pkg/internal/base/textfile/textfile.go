// Package textfile reads files that people edit, however their editor saved
// them, within fixed limits. Every error is a fault.BadFile that names the file
// and, where there is one, the line. Errors quote keys but never values, which
// may be secret.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Limits on input.
const (
	// MaxSize is the size of the largest file, in bytes.
	MaxSize = 4 << 20
	// MaxDepth is how deeply maps and lists may nest.
	MaxDepth = 64
	// MaxValues is how many keys and values a file may hold once YAML aliases are expanded.
	MaxValues = 200_000
)

// Read returns a file's text as Decode does. The error for a missing file matches fs.ErrNotExist.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer f.Close()
	return Decode(path, f)
}

// Decode returns r's text as UTF-8 with LF line ends and no byte-order mark. It
// takes UTF-8 and UTF-16 of either byte order. The name is for errors.
func Decode(name string, r io.Reader) ([]byte, error) { return DecodeUpTo(name, r, MaxSize) }

// DecodeUpTo is Decode with another limit than MaxSize, in whole MiB.
func DecodeUpTo(name string, r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(data) > limit {
		return nil, fault.BadFile.New("%s is larger than %d MiB", name, limit>>20)
	}
	if order, ok := utf16Order(data); ok {
		// The decoder puts U+FFFD in place of what it cannot read, so only a round trip shows damage.
		utf16 := unicode.UTF16(order, unicode.IgnoreBOM)
		decoded, _ := utf16.NewDecoder().Bytes(data)
		if again, _ := utf16.NewEncoder().Bytes(decoded); !bytes.Equal(again, data) {
			return nil, notText(name, decoded, bytes.IndexRune(decoded, utf8.RuneError))
		}
		data = decoded
	}
	data = bytes.TrimLeft(data, "\uFEFF")
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		if r == 0 || (r == utf8.RuneError && size == 1) {
			return nil, notText(name, data, i)
		}
		i += size
	}
	return data, nil
}

// utf16Order recognises UTF-16 by its byte-order mark, or by a first character in ASCII.
func utf16Order(data []byte) (order unicode.Endianness, ok bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}

// At puts a file and line in front of err, and makes it a fault.BadFile.
func At(name string, line int, err error) error {
	if line > 0 {
		name = fmt.Sprintf("%s:%d", name, line)
	}
	return fault.BadFile.Wrap(err, "%s", name).WithKind(fault.BadFile)
}

func lineOf(data []byte, offset int) int {
	return 1 + bytes.Count(data[:min(max(offset, 0), len(data))], []byte("\n"))
}

func notText(name string, data []byte, offset int) error {
	return At(name, lineOf(data, offset), fault.BadFile.New("this is not UTF-8 or UTF-16 text").Next("Save the file as UTF-8."))
}

// pasteError explains a syntax error that comes of copying from a web page, which
// a parser blames on something else. It is nil if the text shows no sign of that.
func pasteError(name string, data []byte) error {
	if at := regexp.MustCompile("(?m)^```").FindIndex(data); at != nil {
		return At(name, lineOf(data, at[0]), fault.BadFile.New("remove this Markdown fence"))
	}
	if at := regexp.MustCompile(`(?m)^[ -]*("?[\w.-]+"?:)?\x{A0}`).FindIndex(data); at != nil {
		return At(name, lineOf(data, at[0]), fault.BadFile.New("replace the no-break space (U+00A0) on this line with a plain one"))
	}
	return nil
}

func tooLarge(name string) error {
	return fault.BadFile.New("%s is larger than %d MiB", name, MaxSize>>20)
}

func tooDeep(name string, line int) error {
	return At(name, line, fault.BadFile.New("values are nested more than %d deep", MaxDepth))
}

func unreadable(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fault.BadFile.Wrap(err, "cannot read %s", name).Next("Check the path and its permissions.")
}
