// Package trust gives the home's certificate authorities to the programs that fetch addons: Helm, git and kubectl.
// Each takes a file only in place of the system's store, and no file holds all that macOS and Windows trust.
// So a program runs as it is at first, and gets the file if that was not enough.
package trust

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// File is the path of the home's authorities and the system's, as PEM. It is empty at the first try.
type File string

// Env is for git, and for a Go program that has no flag for the file. On macOS and Windows, those read it from Go 1.27.
func (f File) Env() []string {
	if f == "" {
		return nil
	}
	return []string{"GIT_SSL_CAINFO=" + string(f), "SSL_CERT_FILE=" + string(f), "GODEBUG=x509sslcertoverrideplatform=1",
		// Git for Windows reads the file only when told to.
		"GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(os.Getenv("GIT_CONFIG_PARAMETERS")+" 'http.schannelUseSSLCAInfo=true'")}
}

// distrust is how the programs tell of a server that they could not verify. Git for Windows
// gives the system's own words after its prefix, and Helm keeps the cause to itself for a dependency.
var distrust = []string{"certificate", "schannel:", "no cached repo"}

// Retry runs fetch, and once more with a file if it has distrusted a server and the home has authorities.
func Retry(dirs home.Dirs, fetch func(File) error) error {
	failure := fetch("")
	if failure == nil || !slices.ContainsFunc(distrust, func(words string) bool { return strings.Contains(failure.Error(), words) }) {
		return failure
	}
	extra, err := bundle.ExtraCAs(dirs)
	if err != nil {
		return err
	} else if len(extra) == 0 {
		return failure
	}
	file, err := os.CreateTemp("", "dozekube-authorities-*.pem")
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.Write(append(extra, systemAuthorities()...))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", os.TempDir())
	}
	return fetch(File(file.Name()))
}
