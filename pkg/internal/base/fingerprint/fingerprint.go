// Package fingerprint tells quickly whether any of some values and files has changed.
package fingerprint

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// maxRead is the size of the largest file that is judged by its content. A larger one is judged by its size and time.
const maxRead = 1 << 20

// Sum takes in what is to be watched. What cannot be read counts as absent.
type Sum struct{ hash hash.Hash }

// New returns the sum of nothing.
func New() Sum { return Sum{sha256.New()} }

// String is 32 hexadecimal digits.
func (s Sum) String() string { return hex.EncodeToString(s.hash.Sum(nil)[:16]) }

// Text takes in texts.
func (s Sum) Text(texts ...string) { fmt.Fprintf(s.hash, "%q\n", texts) }

// File takes in a plain file, and reads nothing else that the path may lead to.
func (s Sum) File(path string) {
	switch info, err := os.Stat(path); {
	case err != nil || !info.Mode().IsRegular():
		s.Text()
	case info.Size() > maxRead:
		s.Text(fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	default:
		data, _ := os.ReadFile(path)
		fmt.Fprintf(s.hash, "%t %d\n%s", info.Mode()&0o100 != 0, len(data), data)
	}
}

// Tree takes in a file, or all files in a folder but git's own. It follows links.
func (s Sum) Tree(path string) { s.tree(path, ".", nil) }

func (s Sum) tree(root, name string, above []fs.FileInfo) {
	path := filepath.Join(root, name)
	switch info, err := os.Stat(path); {
	case err != nil:
	case !info.IsDir():
		s.Text(name)
		s.File(path)
	case !slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.Name() != ".git" {
				s.tree(root, filepath.Join(name, entry.Name()), append(above, info))
			}
		}
	}
	if above == nil {
		s.Text() // This keeps two trees apart.
	}
}

// Place takes in which file or folder a path leads to, whatever that holds.
func (s Sum) Place(path string) {
	if info, err := os.Stat(path); err == nil {
		s.Text(placeOf(info))
	}
}
