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
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
func Read(path string) ([]byte, error) { return ReadUpTo(path, MaxSize) }

// ReadUpTo is Read with another limit than MaxSize, in whole MiB.
func ReadUpTo(path string, limit int) ([]byte, error) {
	data, err := readFile(path, limit)
	if err != nil {
		return nil, err
	}
	return toText(path, data)
}

// ReadValue returns the very bytes of a file that holds one value. They must be UTF-8, as values are stored in JSON.
func ReadValue(path string) (string, error) {
	data, err := readFile(path, MaxSize)
	if err == nil && !utf8.Valid(data) {
		return "", fault.BadFile.New("%s is not UTF-8 text", path).Next("Save the file as UTF-8, or give binary data in base64.")
	}
	return string(data), err
}

// Decode returns r's text as UTF-8 with LF line ends and no byte-order mark. It
// takes UTF-8, and UTF-16 that starts with its mark. The name is for errors.
func Decode(name string, r io.Reader) ([]byte, error) { return DecodeUpTo(name, r, MaxSize) }

// DecodeUpTo is Decode with another limit than MaxSize, in whole MiB.
func DecodeUpTo(name string, r io.Reader, limit int) ([]byte, error) {
	data, err := readAll(name, r, limit)
	if err != nil {
		return nil, err
	}
	return toText(name, data)
}

func readFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer f.Close()
	return readAll(path, f, limit)
}

func readAll(name string, r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(data) > limit {
		return nil, TooLarge(name, limit)
	}
	return data, nil
}

func toText(name string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if readable, _, hasNUL := bytes.Cut(text, []byte{0}); err != nil || hasNUL {
		return nil, At(name, lineOf(readable, len(readable)), fault.BadFile.New("this is not UTF-8 or UTF-16 text").Next("Save the file as UTF-8."))
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), nil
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

// TooLarge is the error for a file of more than limit bytes.
func TooLarge(name string, limit int) error {
	return fault.BadFile.New("%s is larger than %d MiB", name, limit>>20)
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
