package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/trust"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
)

// Address is where a chart is published.
type Address struct {
	// Chart is a name in Repo, an oci:// reference, or the URL of a .tgz file.
	Chart string
	// Repo may hold a user name and a password.
	Repo string
	// Version is exact, a range, or empty for the newest.
	Version string
}

// String leaves out the version and any login.
func (a Address) String() string {
	if a.Repo == "" {
		return WithoutLogin(a.Chart)
	}
	return WithoutLogin(a.Repo) + "/" + a.Chart
}

// WithoutLogin returns a URL with no user name, password or closing slash.
func WithoutLogin(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host, "@") {
		address = scheme + "://" + rest[strings.LastIndex(host, "@")+1:]
	}
	return strings.TrimRight(address, "/")
}

// Cached returns nil if the cache has neither the chart nor a stand-in for it. With
// no version, it returns the only one that the cache has.
func (p *Program) Cached(a Address) (_ *chart.Archive, standIn bool) {
	official, substitute := bundle.ChartPaths(p.options.Dirs, a.String(), a.Version)
	if a.Version == "" {
		official = onlyVersion(official)
	}
	for _, path := range []string{official, substitute} {
		if !cache.Has(path) {
			continue
		}
		// A damaged file is as good as none.
		if archive, err := openFile(path); err == nil {
			return archive, path == substitute
		}
	}
	return nil, false
}

func onlyVersion(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path))
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return !strings.HasPrefix(e.Name(), strings.TrimSuffix(filepath.Base(path), ".tgz")) || filepath.Ext(e.Name()) != ".tgz"
	})
	if len(entries) != 1 {
		return path
	}
	return filepath.Join(filepath.Dir(path), entries[0].Name())
}

func openFile(path string) (*chart.Archive, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", path)
	}
	return chart.Open(data)
}

// Pull downloads a chart with the user's Helm and Docker logins, and caches it.
// It fails if digest is set and is not the chart's.
func (p *Program) Pull(ctx context.Context, a Address, digest string) (*chart.Archive, error) {
	if p.options.Offline {
		return nil, fault.ChartFetch.New("the cache in %s lacks %s", p.options.Dirs.Cache, strings.TrimSpace(a.String()+" "+a.Version)).
			Next("Run the command once without --offline, or give the --version of a chart that is cached.")
	}
	if _, err := p.Fetch(ctx); err != nil {
		return nil, err
	}
	step := p.options.UI.Step("Fetching %s", a)
	var archive *chart.Archive
	err := trust.Retry(p.options.Dirs, func(authorities trust.File) (err error) {
		archive, err = p.pull(ctx, a, authorities)
		return err
	})
	switch {
	case err != nil:
		err = fault.ChartFetch.Wrap(err, "cannot fetch %s", a)
	case digest != "" && archive.Digest() != digest:
		err = fault.Checksum.New("%s %s has the digest %s, but the addon is locked to %s", a, a.Version, archive.Digest(), digest).
			Next("If you trust the new content, take it with: dozekube addons update NAME")
	default:
		err = p.keep(ctx, a, archive)
	}
	return archive, step.End(err)
}

func (p *Program) keep(ctx context.Context, a Address, archive *chart.Archive) error {
	// A registry's tag may spell the version with a v where the chart has none.
	version := archive.Version
	if strings.TrimPrefix(a.Version, "v") == strings.TrimPrefix(version, "v") {
		version = a.Version
	}
	path, _ := bundle.ChartPaths(p.options.Dirs, a.String(), version)
	if digest, ok := cache.Digest(path); ok && "sha256:"+digest != archive.Digest() {
		_ = os.Remove(path) // The version was published again.
	}
	return cache.Fill(ctx, []string{path}, func() error {
		return cache.Write(path, func(w io.Writer) error {
			_, err := w.Write(archive.Data)
			return err
		})
	})
}

func (p *Program) pull(ctx context.Context, a Address, authorities trust.File) (*chart.Archive, error) {
	dir, err := scratch()
	if err != nil {
		return nil, err
	}
	defer dir.remove()
	env := []string{"HELM_CONTENT_CACHE=" + dir.path("content"), "HELM_REPOSITORY_CACHE=" + dir.path("indexes")}
	ref := a.Chart
	switch {
	case strings.HasPrefix(a.Repo, "oci://"):
		ref = a.String()
	case a.Repo != "":
		// Helm's own --repo would not use the login of a repository that the user has added.
		name, err := describeRepository(dir, a.Repo, authorities)
		if err != nil {
			return nil, err
		}
		ref, env = name+"/"+a.Chart, append(env, "HELM_REPOSITORY_CONFIG="+dir.path(repositoriesFile))
		if _, err := p.run(ctx, call{args: []string{"repo", "update"}, env: env}); err != nil {
			return nil, err
		}
	}
	args := []string{"pull", "--destination=" + string(dir), "--version=" + a.Version, "--ca-file=" + string(authorities)}
	_, err = p.run(ctx, call{args: append(args, "--", ref), env: env})
	if Says(err, "server gave HTTP response to HTTPS client") && isLoopback(ref) {
		_, err = p.run(ctx, call{args: append(args, "--plain-http", "--", ref), env: env})
	}
	if err != nil {
		return nil, err
	}
	return dir.archive()
}

// archive reads the one chart that Helm has written into the folder.
func (f folder) archive() (*chart.Archive, error) {
	entries, _ := os.ReadDir(string(f))
	for _, e := range entries {
		if e.Type().IsRegular() {
			return openFile(f.path(e.Name()))
		}
	}
	return nil, fault.LocalFile.New("cannot read %s", f)
}

// isLoopback reports whether a registry is on this machine, where it may speak plain HTTP as it may to Docker.
func isLoopback(ref string) bool {
	u, err := url.Parse(ref)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

const repositoriesFile = "config/repositories.yaml"

// repositories is Helm's list. An entry is passed on whole, with whatever certificates and logins it has.
type repositories struct {
	Entries []map[string]any `json:"repositories"`
}

// userRepositoriesPath follows Helm's documented rules, so that Helm need not be downloaded to be asked.
func userRepositoriesPath() string {
	home, _ := os.UserHomeDir() // With none, there is no such file.
	bySystem := map[string]string{"windows": os.Getenv("APPDATA"), "darwin": filepath.Join(home, "Library", "Preferences")}
	base := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), bySystem[runtime.GOOS], filepath.Join(home, ".config"))
	dir := cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(base, "helm"))
	return cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), filepath.Join(dir, "repositories.yaml"))
}

func userRepositories() (list repositories, err error) {
	path := userRepositoriesPath()
	// A user who has added no repository has no such file.
	if data, _ := os.ReadFile(path); yaml.Unmarshal(data, &list) != nil {
		return list, fault.BadFile.New("cannot read %s", path)
	}
	return list, nil
}

// RepositoryURL returns the address of a repository that the user has added to Helm, or "".
func RepositoryURL(name string) (string, error) {
	list, err := userRepositories()
	for _, entry := range list.Entries {
		if address, _ := entry["url"].(string); entry["name"] == name {
			return address, nil
		}
	}
	return "", err
}

// describeRepository writes a list of one repository, and returns its name there.
func describeRepository(dir folder, address string, authorities trust.File) (string, error) {
	list, err := userRepositories()
	if err != nil {
		return "", err
	}
	entry := map[string]any{}
	for _, known := range list.Entries {
		if at, _ := known["url"].(string); WithoutLogin(at) == WithoutLogin(address) && entry["password"] == nil {
			entry = known
			takeLogin(entry, at)
		}
	}
	takeLogin(entry, address)
	const name = "repository"
	entry["name"], entry["url"] = name, WithoutLogin(address)
	return name, repositories{[]map[string]any{entry}}.write(dir, authorities)
}

// write gives the authorities to each entry that has none of its own, since Helm's flag does not reach a repository's index.
func (list repositories) write(dir folder, authorities trust.File) error {
	for _, entry := range list.Entries {
		if own, _ := entry["caFile"].(string); own == "" && entry != nil {
			entry["caFile"] = authorities
		}
	}
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return dir.write(repositoriesFile, data)
}

// describeDependencies writes the user's list of repositories, with those that a chart's folder names.
func describeDependencies(dir folder, path string, authorities trust.File) error {
	list, err := userRepositories()
	if err != nil {
		return err
	}
	for _, name := range []string{"Chart.yaml", "requirements.yaml"} {
		var file struct{ Dependencies []struct{ Repository string } }
		data, _ := os.ReadFile(filepath.Join(path, name))
		_ = yaml.Unmarshal(data, &file) // Helm has read it already.
		for _, d := range file.Dependencies {
			listed := func(entry map[string]any) bool {
				at, _ := entry["url"].(string)
				return WithoutLogin(at) == WithoutLogin(d.Repository)
			}
			if strings.HasPrefix(d.Repository, "https://") && !slices.ContainsFunc(list.Entries, listed) {
				list.Entries = append(list.Entries, map[string]any{"name": "dependency-" + strconv.Itoa(len(list.Entries)), "url": d.Repository})
			}
		}
	}
	return list.write(dir, authorities)
}

// takeLogin moves a login out of a URL, which Helm would print.
func takeLogin(entry map[string]any, address string) {
	if u, err := url.Parse(address); err == nil && u.User != nil {
		entry["username"] = u.User.Username()
		entry["password"], _ = u.User.Password()
	}
	if entry["password"] == "" {
		delete(entry, "password")
	}
}

// Package packs a chart's folder, without the files that its .helmignore names.
// With fetch, it first downloads the chart's dependencies into the folder.
func (p *Program) Package(ctx context.Context, path string, fetch bool) (*chart.Archive, error) {
	dir, err := scratch()
	if err != nil {
		return nil, err
	}
	defer dir.remove()
	args := []string{"package", "--destination=" + string(dir)}
	_, err = p.run(ctx, call{args: append(args, "--", path)})
	if Says(err, "missing in charts/") {
		if !fetch || p.options.Offline {
			return nil, fault.BadFile.Wrap(err, "the chart lacks its dependencies").Next("Fetch them with: helm dependency update")
		}
		err = trust.Retry(p.options.Dirs, func(authorities trust.File) error {
			c := call{args: append(args, "--dependency-update", "--ca-file="+string(authorities), "--", path)}
			if authorities != "" {
				c.env = []string{"HELM_REPOSITORY_CONFIG=" + dir.path(repositoriesFile), "HELM_REPOSITORY_CACHE=" + dir.path("indexes")}
				if err := describeDependencies(dir, path, authorities); err != nil {
					return err
				}
			}
			_, err := p.run(ctx, c)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	archive, err := dir.archive()
	if err != nil {
		return nil, err
	}
	// Helm's archive holds the time, so its digest would never be the same twice.
	return chart.Pack(archive.Files)
}
