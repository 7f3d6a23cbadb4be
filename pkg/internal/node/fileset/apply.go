package fileset

import (
	"archive/tar"
	"bufio"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// script is shell text under construction.
type script struct{ strings.Builder }

// each adds command with args and then suffix, unless there are no args.
func (s *script) each(command string, args []string, suffix string) {
	if len(args) > 0 {
		s.WriteString(command + " " + remote.Quote(args...) + suffix + "\n")
	}
}

// ignoreUnknown lets systemctl fail with 5, for a unit that it does not have.
const ignoreUnknown = " || [ $? = 5 ]"

// script does the work, reading the archive from its standard input. It can be
// cut off at any line: the inventory is written first, and says what is owed.
func (w *work) script() string {
	var s script
	recorded := w.before.String()
	// A script outlives a command that is killed while a unit starts. The next one
	// removes its draft, so that it cannot record what is no longer so.
	dir, file := remote.Quote(w.sets), remote.Quote(path.Join(w.sets, w.set.Name))
	drafts := remote.Quote(path.Join(w.sets, "."+w.set.Name+"~"))
	draft := drafts + "$$"
	prepare := func(inv *inventory) (commit string) {
		text := inv.String()
		if text == recorded {
			return ""
		}
		recorded = text
		s.WriteString("[ -d " + dir + " ] || mkdir -p " + dir + "\nrm -f " + drafts + "*\n")
		s.each("printf %s", []string{text}, " >"+draft)
		command := "mv -f "
		if text == "" {
			command = "rm -f "
		}
		return "[ ! -e " + draft + " ] || " + command + draft + " " + file + "\n"
	}

	s.WriteString(prepare(w.during))
	for _, unit := range w.stop {
		s.each("systemctl -q disable --no-reload", []string{unit}, " 2>/dev/null || :")
	}
	s.each("systemctl stop", w.stop, ignoreUnknown)
	s.each("systemctl reset-failed", w.stop, " 2>/dev/null || :")
	w.removeFiles(&s)
	w.writeFiles(&s)
	s.each("systemctl -q enable --no-reload", w.enable, "")
	if w.during.reload || len(w.enable) > 0 {
		s.WriteString("systemctl daemon-reload\n")
	}
	commit := prepare(w.after)
	w.startUnits(&s)
	s.WriteString(commit)

	if s.Len() == 0 {
		return w.set.Then
	}
	return "set -e\n{\n" + s.String() + "} >&2\nset +e\n" + w.set.Then
}

// stage is where files wait until they are whole. It is inside their folder,
// because a rename is atomic only within a file system.
func (w *work) stage(file string) string {
	return path.Join(path.Dir(file), ".dozekube-"+w.set.Name)
}

func (w *work) removeFiles(s *script) {
	var files []string
	stages := names{}
	for _, file := range w.remove {
		files = append(files, file)
		if w.before.files[file].kind == stampedFile {
			files = append(files, stampPath(file))
		}
	}
	if w.before.staging {
		for file := range w.before.files {
			stages.add(w.stage(file))
		}
	}
	s.each("rm -f", files, "")
	s.each("rm -rf", stages.sorted(), "")
	dirs := slices.DeleteFunc(w.before.dirs.sorted(), func(dir string) bool { return w.after.dirs[dir] })
	slices.Reverse(dirs)
	s.each("rmdir", dirs, " 2>/dev/null || :")
}

func (w *work) writeFiles(s *script) {
	if len(w.write) == 0 {
		return
	}
	staged := map[string][]string{}
	var stamps []string
	for _, f := range w.write {
		stage := w.stage(f.Path)
		staged[stage] = append(staged[stage], path.Base(f.Path))
		if f.Source != "" {
			// The stamp goes first and comes back last, so it never vouches for other content.
			stamps = append(stamps, stampPath(f.Path))
			staged[stage] = append(staged[stage], path.Base(stampPath(f.Path)))
		}
	}
	stages := slices.Sorted(maps.Keys(staged))
	s.each("mkdir -p", stages, "")
	s.WriteString("tar -xmpof - -C /\n")
	s.each("rm -f", stamps, "")
	for _, stage := range stages {
		s.each("cd", []string{stage}, "")
		s.each("mv -f --", staged[stage], " ..")
	}
	s.WriteString("cd /\n")
	s.each("rmdir", stages, "")
}

func (w *work) startUnits(s *script) {
	// A unit that has hit its start limit refuses to start until it is reset.
	s.each("systemctl reset-failed", slices.Concat(w.restartIfRunning, w.start), " 2>/dev/null || :")
	systemctl := "systemctl "
	if w.set.NoWait {
		systemctl += "--no-block "
	}
	s.each(systemctl+"try-restart", w.restartIfRunning, ignoreUnknown)
	if slices.Equal(w.restart, w.start) {
		s.each(systemctl+"restart", w.restart, "")
		return
	}
	// One unit may wait for another, so all are queued before any is awaited.
	// systemd merges a start into the restart that is under way.
	s.each("systemctl --no-block try-restart", w.restart, "")
	s.each(systemctl+"start", w.start, "")
}

// archive streams the files to write as a tar, each under its staging name.
func (w *work) archive() io.ReadCloser {
	r, pipe := io.Pipe()
	go func() {
		buffered := bufio.NewWriterSize(pipe, 256<<10)
		archive := tar.NewWriter(buffered)
		pipe.CloseWithError(func() error {
			for _, f := range w.write {
				if err := w.pack(archive, f); err != nil {
					return err
				}
			}
			if err := archive.Close(); err != nil {
				return err
			}
			return buffered.Flush()
		}())
	}()
	return r
}

func (w *work) pack(archive *tar.Writer, f File) error {
	add := func(file string, mode fs.FileMode, size int64, content io.Reader) error {
		name := path.Join(w.stage(file), path.Base(file))[1:]
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: int64(mode), Size: size, Format: tar.FormatGNU}); err != nil {
			return err
		}
		_, err := io.CopyN(archive, content, size)
		return err
	}
	addText := func(file string, mode fs.FileMode, text string) error {
		return add(file, mode, int64(len(text)), strings.NewReader(text))
	}
	if f.Source == "" {
		return addText(f.Path, f.mode(), string(f.Data))
	}
	source, err := os.Open(f.Source)
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot read %s", f.Source)
	}
	defer source.Close()
	info, err := source.Stat()
	if err == nil {
		err = add(f.Path, f.mode(), info.Size(), source)
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot read %s", f.Source)
	}
	return addText(stampPath(f.Path), 0o644, f.Digest+"\n")
}
