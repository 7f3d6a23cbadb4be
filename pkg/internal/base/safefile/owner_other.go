//go:build !unix

package safefile

import "io/fs"

// KeepOwner has nothing to do here.
func KeepOwner(string, fs.FileInfo) {}
