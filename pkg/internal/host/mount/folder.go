package mount

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/pkg/sftp"
)

// offerExtensions leaves statvfs out. sshfs then makes up the answer, and df and its like do not fail.
var offerExtensions = sync.OnceFunc(func() { _ = sftp.SetSFTPExtensions("hardlink@openssh.com", "posix-rename@openssh.com") })

// folder answers SFTP requests from one folder. No path or link leads out of it.
type folder struct{ root *os.Root }

func (f folder) handlers() sftp.Handlers {
	return sftp.Handlers{FileGet: f, FilePut: f, FileCmd: f, FileList: f}
}

// inside turns a request's path, which is absolute and clean, into one for the root.
func inside(path string) string { return "." + path }

func (f folder) Fileread(r *sftp.Request) (io.ReaderAt, error) { return f.OpenFile(r) }

func (f folder) Filewrite(r *sftp.Request) (io.WriterAt, error) { return f.OpenFile(r) }

// OpenFile leaves out the flag to append, as each write names its offset.
func (f folder) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	asked, flags, mode := r.Pflags(), os.O_RDONLY, fs.FileMode(0o644)
	switch {
	case asked.Write && asked.Read:
		flags = os.O_RDWR
	case asked.Write:
		flags = os.O_WRONLY
	}
	for flag, set := range map[int]bool{os.O_CREATE: asked.Creat, os.O_TRUNC: asked.Trunc, os.O_EXCL: asked.Excl} {
		if set {
			flags |= flag
		}
	}
	if asked.Creat && r.AttrFlags().Permissions {
		mode = r.Attributes().FileMode().Perm()
	}
	return f.root.OpenFile(inside(r.Filepath), flags, mode)
}

func (f folder) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Setstat":
		return f.setAttributes(r)
	case "Rename":
		return f.root.Rename(inside(r.Filepath), inside(r.Target))
	case "Rmdir", "Remove":
		return f.root.Remove(inside(r.Filepath))
	case "Mkdir":
		return f.root.Mkdir(inside(r.Filepath), 0o755)
	case "Link":
		return f.root.Link(inside(r.Filepath), inside(r.Target))
	case "Symlink":
		return f.root.Symlink(r.Filepath, inside(r.Target))
	}
	return sftp.ErrSSHFxOpUnsupported
}

// setAttributes ignores a change of owner and the set-ID bits: the files stay the user's own.
func (f folder) setAttributes(r *sftp.Request) error {
	name, given, attributes := inside(r.Filepath), r.AttrFlags(), r.Attributes()
	var errs []error
	if given.Size {
		file, err := f.root.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		errs = append(errs, file.Truncate(int64(attributes.Size)), file.Close())
	}
	if given.Permissions {
		errs = append(errs, f.root.Chmod(name, attributes.FileMode().Perm()))
	}
	if given.Acmodtime {
		errs = append(errs, f.root.Chtimes(name, attributes.AccessTime(), attributes.ModTime()))
	}
	return cmp.Or(errs...)
}

func (f folder) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method != "List" {
		info, err := f.root.Stat(inside(r.Filepath))
		return listing{info}, err
	}
	dir, err := f.root.Open(inside(r.Filepath))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	infos, err := dir.Readdir(0)
	return listing(infos), err
}

func (f folder) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	info, err := f.root.Lstat(inside(r.Filepath))
	return listing{info}, err
}

func (f folder) Readlink(path string) (string, error) { return f.root.Readlink(inside(path)) }

type listing []fs.FileInfo

func (l listing) ListAt(to []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(to, l[offset:]), nil
}
