// Package version says which release this is.
package version

import "runtime/debug"

// Version is set by the linker in `make build`, and empty otherwise.
var Version string

// String is the release: Version, or else the module's version as `go install` records it, or else "dev".
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// Commit is the revision that the program was built from, or "" if the build did not record it.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}
