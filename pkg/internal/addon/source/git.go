// Package source fetches the addons that users add, from folders and git repositories.
package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Limits on the newest commit of a repository, which may hold more than the addon.
const (
	maxCloneMiB     = 128
	maxCloneEntries = 50_000
)

// Repository is an addon's place in git, written URL[#[REF][:FOLDER]] as for docker build.
type Repository struct {
	url, ref, folder string
}

func isGitAddress(text string) bool {
	return regexp.MustCompile(`^([a-z][a-z+]*://|[-\w.]+@[-\w.]+:)`).MatchString(text)
}

// ParseRepository reports whether source names a git repository rather than a folder.
func ParseRepository(source string) (Repository, bool) {
	if _, err := os.Stat(filepath.Join(source, addon.SpecFile)); err == nil {
		return Repository{}, false
	}
	address, fragment, _ := strings.Cut(source, "#")
	if !isGitAddress(address) {
		if _, err := os.Stat(address); err != nil || filepath.Ext(filepath.Clean(address)) != ".git" {
			return Repository{}, false
		}
		address, _ = filepath.Abs(address)
	}
	ref, folder, _ := strings.Cut(fragment, ":")
	return Repository{url: address, ref: cmp.Or(ref, "HEAD"), folder: path.Clean(folder)}, true
}

// IsLocal reports whether fetching needs no network.
func (r Repository) IsLocal() bool {
	return strings.HasPrefix(r.url, "file://") || !isGitAddress(r.url)
}

// String leaves out any user name and password, either of which may be a token.
func (r Repository) String() string {
	scheme, rest, isURL := strings.Cut(r.url, "://")
	if at := strings.LastIndex(rest, "@"); isURL && at >= 0 && scheme != "file" {
		return scheme + "://" + rest[at+1:]
	}
	return r.url
}

// Lint is Catalog.Lint for an addon in git. With prompt, git may ask for a
// password on the terminal. The Addon is held in memory, and the clone is gone.
func (r Repository) Lint(ctx context.Context, c *addon.Catalog, prompt bool) (*addon.Addon, addon.Problems, error) {
	if !fs.ValidPath(r.folder) || strings.HasPrefix(r.ref, "-") {
		return nil, nil, fault.BadValue.New("write the address as URL#REF:FOLDER, with a folder inside the repository")
	}
	if _, err := exec.LookPath("git"); err != nil {
		return nil, nil, fault.AddonFetch.New("git is not installed").Next("Install git, or download the addon and add its folder.")
	}
	dir, err := os.MkdirTemp("", "dozekube-addon-")
	if err != nil {
		return nil, nil, fault.LocalFile.Wrap(err, "cannot write %s", os.TempDir())
	}
	defer os.RemoveAll(dir)
	if err := r.fetch(ctx, dir, prompt); err != nil {
		return nil, nil, fault.AddonFetch.Wrap(err, "cannot fetch %s", r)
	}
	a, problems := c.LintWithin(dir, r.folder)
	return a, problems, nil
}

func (r Repository) fetch(ctx context.Context, dir string, prompt bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go watchSize(ctx, dir, stop)
	git := func(args ...string) error {
		options := []string{"-C", dir, "-c", "core.autocrlf=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "gc.auto=0"}
		cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
		cmd.Env, cmd.WaitDelay = gitEnvironment(prompt), time.Second
		out, err := cmd.CombinedOutput()
		if err != nil && ctx.Err() == nil && len(out) > 0 {
			return errors.New(r.redact(string(out)))
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := git("init", "--quiet", "--template="); err != nil {
		return err
	}
	// Unlike clone, fetch takes a branch, a tag or a commit alike.
	err := git("fetch", "--quiet", "--no-tags", "--depth=1", "--", r.url, r.ref)
	if err != nil && strings.Contains(err.Error(), "shallow") {
		// A plain web server cannot send one commit alone.
		err = git("fetch", "--quiet", "--no-tags", "--", r.url, r.ref)
	}
	if err != nil {
		return err
	}
	return git("checkout", "--quiet", "FETCH_HEAD")
}

// redact makes git's output one line without the address's credentials.
func (r Repository) redact(output string) string {
	output = strings.ReplaceAll(output, r.url, r.String())
	if u, err := url.Parse(r.url); err == nil && u.User != nil && strings.HasPrefix(u.Scheme, "http") {
		output = strings.ReplaceAll(output, u.User.Username()+"@", "")
	}
	return strings.Join(strings.Fields(output), " ")
}

func gitEnvironment(prompt bool) []string {
	// Inside a git hook, these would aim the commands at the user's own repository.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}, name)
	})
	env = append(env, "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh")
	if !prompt {
		env = append(env, "GIT_TERMINAL_PROMPT=0")
	}
	return env
}

// watchSize stops a clone that outgrows the limits. git has no limit of its own, and no event to tell of its size.
func watchSize(ctx context.Context, dir string, stop context.CancelCauseFunc) {
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if outgrew(dir, maxCloneMiB<<20, maxCloneEntries) {
			stop(fault.BadFile.New("the repository is larger than %d MiB or %d files", maxCloneMiB, maxCloneEntries).
				Next("Clone it yourself, and add the addon's folder."))
		}
	}
}

func outgrew(dir string, bytes int64, entries int) bool {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err != nil {
			return nil // git is still renaming files.
		}
		if info, err := e.Info(); err == nil {
			bytes -= info.Size()
		}
		if entries--; entries < 0 || bytes < 0 {
			return fs.SkipAll
		}
		return nil
	})
	return entries < 0 || bytes < 0
}
