package image

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// IsArchive takes what the user has written for a file, which would be at path, if there is one or it looks like one. Anything else is an image's name.
func IsArchive(text, path string) bool {
	info, err := os.Stat(path)
	// A project's folder often has the name of its image.
	isFile := err == nil && !info.IsDir()
	return isFile || strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/") || filepath.IsAbs(text) ||
		slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz"}, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}
