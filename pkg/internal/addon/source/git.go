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
	"github.com/dozekube/dozekube/pkg/internal/addon/trust"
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
	address, fragment, _ := strings.Cut(fromKustomizeForm(source), "#")
	if !isGitAddress(address) {
		if _, err := os.Stat(address); err != nil || filepath.Ext(filepath.Clean(address)) != ".git" {
			return Repository{}, false
		}
		address, _ = filepath.Abs(address)
	}
	ref, folder, _ := strings.Cut(fragment, ":")
	return Repository{url: address, ref: cmp.Or(ref, "HEAD"), folder: path.Clean(folder)}, true
}

// fromKustomizeForm rewrites URL//FOLDER?ref=REF, in which projects publish their kustomizations.
// GitHub's repositories are all two names deep, so there one slash will do.
func fromKustomizeForm(source string) string {
	// A folder may look like an address, and the path of a repository may have a doubled slash.
	local := strings.TrimPrefix(source, "file://")
	if slices.ContainsFunc([]string{source, local + "/.git", local + "/HEAD"}, exists) {
		return source
	}
	const ref = `(?:\?ref=([^&#]+))?$`
	for _, form := range []string{`^((?:https://)?github\.com/[^/]+/[^/?#]+)(?:/+([^?#]*))?`, `^([^?#]*?[^:/?#])(?://([^?#]*))?`} {
		match := regexp.MustCompile(form + ref).FindStringSubmatch(source)
		if match == nil {
			continue
		}
		if strings.HasPrefix(match[1], "github.com/") {
			match[1] = "https://" + match[1]
		}
		if isGitAddress(match[1]) {
			return match[1] + "#" + match[3] + ":" + match[2]
		}
	}
	return source
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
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

// address is the whole source for a later fetch. Only SSH needs a user's name in it, and there that is no token.
func (r Repository) address() string {
	address := r.String()
	if u, err := url.Parse(r.url); err == nil && u.User != nil && u.Scheme == "ssh" {
		u.User = url.User(u.User.Username())
		address = u.String()
	}
	switch {
	case r.folder != ".":
		return address + "#" + r.ref + ":" + r.folder
	case r.ref != "HEAD":
		return address + "#" + r.ref
	}
	return address
}

func isRepository(r *reading) bool {
	_, ok := ParseRepository(r.source)
	return ok
}

func fetchRepository(ctx context.Context, r *reading) error {
	repository, _ := ParseRepository(r.source)
	repository.ref = cmp.Or(r.Version, repository.ref)
	if r.Offline && !repository.IsLocal() {
		return fault.AddonFetch.New("cannot fetch %s", repository).Next("Leave out --offline, or add a folder.")
	}
	if !fs.ValidPath(repository.folder) || strings.HasPrefix(repository.ref, "-") {
		return fault.BadValue.New("write the address as URL#REF:FOLDER, with a folder inside the repository")
	}
	if _, err := exec.LookPath("git"); err != nil {
		return fault.AddonFetch.New("git is not installed").Next("Install git, or download the addon and add its folder.")
	}
	r.label, r.tree = repository.String(), filepath.Join(r.scratch, "clone")
	r.path = filepath.Join(r.tree, filepath.FromSlash(repository.folder))
	if repository.folder == "." {
		r.title = strings.TrimSuffix(path.Base(strings.TrimSuffix(filepath.ToSlash(r.label), "/.git")), ".git")
	}
	if err := os.Mkdir(r.tree, 0o700); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", r.tree)
	}
	// A spinner would draw over git's question for a password.
	r.UI.Info("Fetching %s", r.label)
	var commit string
	err := trust.Retry(r.Dirs, func(authorities trust.File) (err error) {
		commit, err = repository.fetch(ctx, r.tree, append(gitEnvironment(r.Prompt), authorities.Env()...))
		return err
	})
	if err != nil {
		return fault.AddonFetch.Wrap(err, "cannot fetch %s", repository)
	}
	r.origin = addon.Origin{Source: repository.address(), Version: repository.ref, Digest: commit}
	return nil
}

// fetch checks out one commit and returns its hash.
func (r Repository) fetch(ctx context.Context, dir string, env []string) (commit string, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go watchSize(ctx, dir, stop)
	var out []byte
	git := func(args ...string) (err error) {
		options := []string{"-C", dir, "-c", "core.autocrlf=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "gc.auto=0"}
		cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
		cmd.Env, cmd.WaitDelay = env, time.Second
		out, err = cmd.CombinedOutput()
		if err != nil && ctx.Err() == nil && len(out) > 0 {
			return errors.New(r.redact(string(out)))
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := git("init", "--quiet", "--template="); err != nil {
		return "", err
	}
	// Unlike clone, fetch takes a branch, a tag or a commit alike.
	err = git("fetch", "--quiet", "--no-tags", "--depth=1", "--", r.url, r.ref)
	if err != nil && strings.Contains(err.Error(), "shallow") {
		// A plain web server cannot send one commit alone.
		err = git("fetch", "--quiet", "--no-tags", "--", r.url, r.ref)
	}
	if err == nil {
		err = git("checkout", "--quiet", "FETCH_HEAD")
	}
	if err == nil {
		err = git("rev-parse", "HEAD")
	}
	return strings.TrimSpace(string(out)), err
}

// redact makes git's output one line without the address's credentials.
func (r Repository) redact(output string) string {
	output = strings.ReplaceAll(output, r.url, r.String())
	if u, err := url.Parse(r.url); err == nil && u.User != nil && strings.HasPrefix(u.Scheme, "http") {
		output = strings.ReplaceAll(output, u.User.Username()+"@", "")
	}
	return strings.Join(strings.Fields(output), " ")
}

// gitEnvironment lets git ask for a password on the terminal only with prompt.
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
