package kubeconfig

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
)

// chain is the files that kubectl merges. The first to define a name wins.
type chain []*file

type file struct {
	// path is as the user gave it, and target has symlinks followed.
	path, target string
	exists       bool
	crlf         bool
	// config is the file as kubectl read it, before any edit.
	config   *api.Config
	document yaml.Node
	dirty    bool
}

// load reads the account's files. With an error it still returns those that it could read.
func (a account) load() (files chain, firstErr error) {
	for _, path := range a.paths {
		if path == "" {
			continue
		}
		f, err := read(path)
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
		} else if !slices.ContainsFunc(files, func(o *file) bool { return o.target == f.target }) {
			files = append(files, f)
		}
	}
	if len(files) == 0 && firstErr == nil {
		return nil, fault.BadKubeconfig.New("KUBECONFIG names no file").Next("Unset it, or set it to a file.")
	}
	return files, firstErr
}

func read(path string) (*file, error) {
	target, err := safefile.Resolve(path)
	var data []byte
	if err == nil {
		data, err = os.ReadFile(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.BadKubeconfig.Wrap(err, "cannot read the kubeconfig %s", path)
	}
	f := &file{path: path, target: target, exists: err == nil, crlf: bytes.Contains(data, []byte("\r\n"))}
	if err := f.parse(data); err != nil {
		// Parsers quote what they choke on, and that may be a key. Only the line number is safe.
		if line := regexp.MustCompile(`yaml: line (\d+):`).FindStringSubmatch(err.Error()); line != nil {
			path += ":" + line[1]
		}
		return nil, fault.BadKubeconfig.New("%s is not a valid kubeconfig", path)
	}
	return f, nil
}

func (f *file) parse(data []byte) (err error) {
	if f.config, err = clientcmd.Load(data); err != nil {
		return err
	}
	err = yaml.Unmarshal(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), &f.document)
	if err == nil && len(f.document.Content) == 1 && f.root().Kind == yaml.MappingNode &&
		f.root().Style != yaml.FlowStyle && !usesAliases(f.root()) {
		return nil
	}
	// An empty file, JSON and YAML with aliases are rewritten as kubectl rewrites them.
	if data, err = clientcmd.Write(*f.config); err != nil {
		return err
	}
	f.document = yaml.Node{}
	return yaml.Unmarshal(data, &f.document)
}

// defaultFile is where kubectl puts a new entry: the first file that exists, or else the last.
func (c chain) defaultFile() *file {
	for _, f := range c {
		if f.exists {
			return f
		}
	}
	return c[len(c)-1]
}

func (c chain) changed() chain {
	return slices.DeleteFunc(slices.Clone(c), func(f *file) bool { return !f.dirty })
}

func (c chain) merged() *api.Config {
	all := api.NewConfig()
	for _, f := range slices.Backward(c) {
		maps.Copy(all.Contexts, f.config.Contexts)
		maps.Copy(all.Clusters, f.config.Clusters)
		maps.Copy(all.AuthInfos, f.config.AuthInfos)
	}
	return all
}

func (f *file) unwritable(err error) error {
	return fault.BadKubeconfig.Wrap(err, "cannot write the kubeconfig %s", f.path)
}

// checkWritable tries what write needs, and changes nothing. Replacing a file
// takes no permission on the file itself, but a read-only one is meant to stay.
func (f *file) checkWritable() error {
	if info, err := os.Stat(f.target); err == nil {
		if !info.Mode().IsRegular() || info.Mode()&0o222 == 0 {
			return f.unwritable(fs.ErrPermission)
		}
		probe, err := os.OpenFile(f.target, os.O_WRONLY, 0)
		if err != nil {
			return f.unwritable(errors.Unwrap(err))
		}
		_ = probe.Close()
	}
	for dir := filepath.Dir(f.target); ; dir = filepath.Dir(dir) {
		probe, err := os.CreateTemp(dir, ".dozekube")
		if err == nil {
			_ = probe.Close()
			return os.Remove(probe.Name())
		}
		if _, statErr := os.Lstat(dir); statErr == nil || dir == filepath.Dir(dir) {
			return f.unwritable(&fs.PathError{Op: "write", Path: dir, Err: errors.Unwrap(err)})
		}
	}
}

func (f *file) write() error {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if encoder.Encode(&f.document) != nil || encoder.Close() != nil {
		return f.unwritable(fs.ErrInvalid)
	}
	data := out.Bytes()
	if f.crlf {
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	}
	if _, err := clientcmd.Load(data); err != nil { // Never leave kubectl a file that it cannot read.
		return f.unwritable(fs.ErrInvalid)
	}
	if err := safefile.Rewrite(f.target, data); err != nil {
		return f.unwritable(err)
	}
	return nil
}
