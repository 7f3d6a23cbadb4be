// Command outdated compares the pins with their sources, for `make outdated`.
// It exits 1 if one is behind, or cannot be checked.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

func main() {
	if !report(context.Background(), upstream{http.DefaultTransport, os.Getenv("GITHUB_TOKEN")}, pins.All(), os.Stdout) {
		os.Exit(1)
	}
}

// finding has the newest release within a pin's line, and the newest of all.
type finding struct {
	inLine, newest string
	err            error
}

// report lists the pins that need a look, and returns whether all are current.
func report(ctx context.Context, u upstream, all []pins.Pin, out io.Writer) bool {
	all = slices.DeleteFunc(slices.Clone(all), func(p pins.Pin) bool { return p.Line == pins.Fixed })
	findings := make([]finding, len(all))
	var group errgroup.Group
	group.SetLimit(4)
	for i, p := range all {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
			defer cancel()
			findings[i] = look(ctx, u, p)
			return nil
		})
	}
	_ = group.Wait()

	var behind, unchecked int
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, p := range all {
		switch f := findings[i]; {
		case f.err != nil:
			unchecked++
			fmt.Fprintf(table, "%s\t%s\tnot checked: %v\n", p.Name, p.Version, f.err)
		case bundle.IsOlder(p.Version, f.inLine):
			behind++
			fmt.Fprintf(table, "%s\t%s\tbehind %s\n", p.Name, p.Version, f.inLine)
		case bundle.IsOlder(p.Version, f.newest):
			fmt.Fprintf(table, "%s\t%s\theld to %s, while %s is out\n", p.Name, p.Version, p.Line, f.newest)
		}
	}
	_ = table.Flush()
	fmt.Fprintf(out, "Of %d pins in internal/pins/pins.txt: %d behind, %d not checked.\n", len(all), behind, unchecked)
	return behind+unchecked == 0
}

var plainVersion = regexp.MustCompile(`^v?\d+(\.\d+)+$`)

func look(ctx context.Context, u upstream, p pins.Pin) (f finding) {
	releases, err := u.releases(ctx, p)
	if err != nil {
		return finding{err: err}
	}
	for _, release := range releases {
		// Candidates and variants have a suffix. A pin such as 1.37 follows its patches by itself.
		if !plainVersion.MatchString(release) || strings.Count(release, ".") > strings.Count(p.Version, ".") {
			continue
		}
		if release = strings.TrimPrefix(release, "v"); strings.HasPrefix(p.Version, "v") {
			release = "v" + release
		}
		if f.newest == "" || bundle.IsOlder(f.newest, release) {
			f.newest = release
		}
		if (p.Line == "" || strings.HasPrefix(release, p.Line+".")) && (f.inLine == "" || bundle.IsOlder(f.inLine, release)) {
			f.inLine = release
		}
	}
	if f.inLine == "" {
		f.err = errors.New("its source lists no release that could take its place")
	}
	return f
}
