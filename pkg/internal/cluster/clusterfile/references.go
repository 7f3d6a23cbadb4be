package clusterfile

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// The keys of a reference, which stands for a value that is kept out of the file.
const (
	fromEnv  = "fromEnv"
	fromFile = "fromFile"
)

// Secrets returns the values that the file has read by reference. f may be nil.
func (f *File) Secrets() []string {
	if f == nil {
		return nil
	}
	return f.secrets
}

// follow reads the value that {key: target} refers to.
func (f *File) follow(key, target string) (string, profile.Reference, error) {
	text, reference, err := f.readReference(key, target)
	f.secrets = append(f.secrets, text)
	return text, reference, err
}

func (f *File) readReference(key, target string) (string, profile.Reference, error) {
	switch {
	case key != fromEnv && key != fromFile:
		return "", profile.Reference{}, textfile.UnknownKey(key, []string{fromEnv, fromFile})
	case target == "":
		return "", profile.Reference{}, fault.BadFile.New("%s needs a value", key)
	case key == fromEnv:
		text := os.Getenv(target)
		if text == "" {
			return "", profile.Reference{}, fault.BadFile.New("the variable %s is not set", target).Next("Set it and run the command again.")
		}
		return text, profile.Reference{Variable: target}, nil
	}
	path := filepath.Clean(f.resolve(target))
	text, err := textfile.ReadValue(path)
	// What an editor puts around a single line is no part of a password. Any other file stays as it is.
	if line, rest, ends := strings.Cut(text, "\n"); strings.Trim(rest, "\r\n") == "" {
		if text = strings.TrimPrefix(line, "\uFEFF"); ends {
			text = strings.TrimSuffix(text, "\r")
		}
	}
	return text, profile.Reference{File: path}, err
}
