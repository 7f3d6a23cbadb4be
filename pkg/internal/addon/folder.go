package addon

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// The parts of an addon's folder. Anything else in it is ignored.
const (
	SpecFile     = "addon.yaml"
	manifestsDir = "manifests"
	unitsDir     = "units"
	filesDir     = "files"
	templatesDir = "templates"

	templateSuffix = ".tmpl"
)

// Limits on an addon, which are checked before its files are read.
const (
	maxMiB     = 16
	maxBytes   = maxMiB << 20
	maxEntries = 1000
	maxDepth   = 20
	// maxFolders is as many as the files can need. Links could make a walk find any number.
	maxFolders = maxEntries * maxDepth
)

// folder is where an addon's files come from.
type folder struct {
	// dir is the path on the user's machine, if the files are there.
	dir     string
	builtIn bool
	// label stands before file names in messages.
	label string
	open  func() (fsys fs.FS, done func(), err error)
}

// diskFolder reads through an os.Root, which no link or ".." can lead out of.
func diskFolder(dir string) folder {
	return folder{dir: dir, label: dir, open: func() (fs.FS, func(), error) { return rootFS(os.OpenRoot(dir)) }}
}

func rootFS(root *os.Root, err error) (fs.FS, func(), error) {
	if err != nil {
		return nil, nil, err
	}
	return root.FS(), func() { _ = root.Close() }, nil
}

func embeddedFolder(all fs.FS, name string) folder {
	return folder{builtIn: true, label: name, open: func() (fs.FS, func(), error) {
		fsys, err := fs.Sub(all, name)
		return fsys, func() {}, err
	}}
}

// display is how messages name a file of the folder.
func (f folder) display(name string) string {
	return filepath.Join(f.label, filepath.FromSlash(name))
}

// source is one file of an addon.
type source struct {
	// name is the slash-separated path within the folder.
	name       string
	display    string
	size       int64
	executable bool
	data       []byte
}

// read returns the files at and under the given names, in order. Names that do
// not exist are skipped.
func (f folder) read(names ...string) ([]*source, error) {
	fsys, done, err := f.open()
	if err != nil {
		return nil, f.unreadable(".", err)
	}
	defer done()
	w := &walker{folder: f, fsys: fsys}
	for _, name := range names {
		if _, err := fs.Lstat(fsys, name); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := w.visit(name); err != nil {
			return nil, err
		}
	}
	for _, s := range w.found {
		if s.data, err = readAtMost(fsys, s.name, s.size); err != nil {
			return nil, f.unreadable(s.name, err)
		}
	}
	return w.found, nil
}

func (f folder) unreadable(name string, err error) Problem {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return Problem{File: f.display(name), Message: err.Error()}
}

func readAtMost(fsys fs.FS, name string, size int64) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}

// walker lists a folder within the limits. It follows links that stay inside.
type walker struct {
	folder
	fsys    fs.FS
	found   []*source
	folders int
	bytes   int64
}

func (w *walker) visit(name string) error {
	refuse := func(message string) error { return Problem{File: w.display(name), Message: message} }
	info, err := fs.Stat(w.fsys, name)
	if err != nil {
		if _, notLink := fs.ReadLink(w.fsys, name); notLink == nil {
			return refuse(i18n.T("a link must be relative and lead to a file inside the addon's folder"))
		}
		return w.unreadable(name, err)
	}
	files := len(w.found)
	if info.IsDir() {
		w.folders++
	} else {
		files++
		w.bytes += info.Size()
	}
	switch {
	case files > maxEntries || w.folders > maxFolders || w.bytes > maxBytes || strings.Count(name, "/") > maxDepth:
		return refuse(i18n.T("the addon is too large: the limit is %d MiB, %d files and %d levels of folders", maxMiB, maxEntries, maxDepth))
	case info.Mode().IsRegular():
		w.found = append(w.found, &source{name: name, display: w.display(name), size: info.Size(), executable: info.Mode()&0o100 != 0})
		return nil
	case !info.IsDir():
		return refuse(i18n.T("this is not a regular file"))
	}
	children, err := fs.ReadDir(w.fsys, name)
	if err != nil {
		return w.unreadable(name, err)
	}
	for _, child := range children {
		if isLitter(name, child.Name()) {
			continue
		}
		if err := w.visit(path.Join(name, child.Name())); err != nil {
			return err
		}
	}
	return nil
}

// isLitter recognises what editors, file managers and git leave in a folder.
// Other hidden files count only under files/, where a node may need them.
func isLitter(dir, name string) bool {
	top, _, _ := strings.Cut(dir, "/")
	return isLitterName(name) || strings.HasPrefix(name, ".") && top != filesDir
}

var isLitterName = lazyPattern(`(?i)^(\.git|\.gitkeep|\.DS_Store|__MACOSX|Thumbs\.db|desktop\.ini|#.*#|\.[_#].*|\..*\.sw[a-z]|` +
	// Windows leaves a download's origin in a stream, which becomes a file in WSL.
	`.*(~|\.(sw[nopx]|bak|orig|rej|kate-swp)|[:\x{F03A}]Zone\.Identifier))$`)

// hintAtSpec names a file that looks meant to be addon.yaml.
func (f folder) hintAtSpec() string {
	fsys, done, err := f.open()
	if err != nil {
		return ""
	}
	defer done()
	entries, _ := fs.ReadDir(fsys, ".")
	for _, e := range entries {
		if isNearSpec(e.Name()) && !isLitterName(e.Name()) {
			return i18n.T("Rename %s to %s.", e.Name(), SpecFile)
		}
	}
	return ""
}

var isNearSpec = lazyPattern(`(?i)^add-?ons?\.(ya?ml|json)(\.\w+)?$`)

// content is an addon's files, by the part of the folder that they are in.
type content struct {
	manifests, units, files, templates []*source
	// chart and values are what the chart key names. A chart's templates are Helm's to read, so all leaves it out.
	chart, values []*source
}

func (c *content) all() []*source {
	return slices.Concat(c.manifests, c.units, c.files, c.templates, c.values)
}

func (f folder) readContent() (*content, error) {
	all, err := f.read(manifestsDir, unitsDir, filesDir, templatesDir)
	if err != nil {
		return nil, err
	}
	c := &content{}
	parts := map[string]*[]*source{manifestsDir: &c.manifests, unitsDir: &c.units, filesDir: &c.files, templatesDir: &c.templates}
	for _, s := range all {
		top, _, inside := strings.Cut(s.name, "/")
		if !inside {
			return nil, Problem{File: s.display, Message: i18n.T("this must be a folder")}
		}
		*parts[top] = append(*parts[top], s)
	}
	return c, nil
}

// target is the file's name without its part's folder and without ".tmpl".
func (s *source) target() string {
	_, rest, _ := strings.Cut(s.name, "/")
	return strings.TrimSuffix(rest, templateSuffix)
}

func (s *source) isTemplate() bool { return strings.HasSuffix(s.name, templateSuffix) }

func (s *source) isManifest() bool {
	switch strings.ToLower(path.Ext(s.target())) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}
