package source

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

// Options say how a source may be fetched.
type Options struct {
	UI      *ui.UI
	Offline bool
	// Prompt lets git ask for a password on the terminal.
	Prompt bool
}

// Checked is an addon that has been read from its source and linted.
type Checked struct {
	// Addon is nil if any problem is an error.
	Addon    *addon.Addon
	Problems addon.Problems
	// Label names the source, without its credentials.
	Label string
}

// Read returns the addon in a folder or a git repository.
func Read(ctx context.Context, catalog *addon.Catalog, source string, opts Options) (checked Checked, err error) {
	checked.Label = source
	switch repository, isGit := ParseRepository(source); {
	case !isGit:
		checked.Addon, checked.Problems, err = catalog.Lint(source)
	case opts.Offline && !repository.IsLocal():
		err = fault.AddonFetch.New("cannot fetch %s", repository).Next("Leave out --offline, or add a folder.")
	default:
		checked.Label = repository.String()
		// A spinner would draw over git's question for a password.
		opts.UI.Info("Fetching %s", checked.Label)
		checked.Addon, checked.Problems, err = repository.Lint(ctx, catalog, opts.Prompt)
	}
	return checked, err
}
