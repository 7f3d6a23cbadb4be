package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dozekube/dozekube/pkg/internal/base/child"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// This key and this configuration are part of format 1: an exported file has neither, and its
// files move into any store as they are. The key is no secret, and its password is empty: file modes
// protect a store. One from `restic init` takes half a second to open, for which a cluster would stay frozen.
const (
	publicKey    = `{"kdf":"scrypt","N":2,"r":1,"p":1,"salt":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA==","data":"O9bZjgpwZO0EUPDWr8RrnyKUdKj1Ae2c3h+UmyA2gFLVcceBnPSkwxakmmROyoxvIvu8TR2OHs8axGlO4SC/4/3+rECtfC5v27mHzafiXmTOUj1PjFAbkO8yeej0vZYJBTpMaWJfdrH2lKYY9nyOAkLnw9/X4xKE5oTYMfmrWW5M71LyRnqxiG/ZqApg7HNPRr+zHzk8bPTKOCeU422dQg=="}`
	publicConfig = "W500b8ORZ4vF7FWnmSZcYCIThIOQoUpIvd0EV5YpBXJfoplMswrteJtcHty5QUR8swKCaArx0fTX3dSnK2fZ5SUfcHfhNC3KIZLUjcZwtBHzsZYHJwta1+WzsiP1rxOvc9Kh2pj1sn+qdepO9oZ5dc7xuFX0AyWZ0stnChxkg2f+thzeLvuaCwTawohLnM4Rq/vqssoZqyTENIA="
)

// The kinds of file in a repository, which are also its folders.
const (
	packFiles  = "data"
	indexFiles = "index"
	treeFiles  = "snapshots"
	keyFiles   = "keys"
	configFile = "config"
)

// contentKinds are what differs between repositories. A file refers only to those of an earlier kind.
var contentKinds = []string{packFiles, indexFiles, treeFiles}

const digest = "[0-9a-f]{64}"

// repositoryFiles are all that a repository holds, in an order in which none outlives what it refers to.
// restic adds to a file's name while it writes it.
var repositoryFiles = []string{
	treeFiles + "|" + indexFiles + "|locks/" + digest + ".*", packFiles + "/[0-9a-f]{2}/" + digest + ".*",
	configFile + "|dozekube-stale-index|" + sizesFile, keyFiles + "/" + digest,
}

// repository is the folder of a restic repository. Each file but the configuration is named after its SHA-256.
type repository string

func (r repository) path(kind, name string) string {
	if kind == packFiles && name != "" {
		return filepath.Join(string(r), kind, name[:2], name)
	}
	return filepath.Join(string(r), kind, name)
}

func (r repository) location() string { return "local:" + string(r) }

func keyName() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(publicKey))) }

// exists is false for a repository that is not dozekube's.
func (r repository) exists() bool { return exists(r.path(keyFiles, keyName())) }

// create does nothing to a repository that exists.
func (r repository) create(tmp string) error {
	if exists(r.path(configFile, "")) {
		return nil
	}
	if err := r.write(tmp, keyFiles, keyName(), strings.NewReader(publicKey)); err != nil {
		return err
	}
	return r.write(tmp, configFile, "", base64.NewDecoder(base64.StdEncoding, strings.NewReader(publicConfig)))
}

func (r repository) remove() error {
	if !r.exists() {
		return nil
	}
	return home.Sweep(string(r), repositoryFiles...)
}

var errDigest = errors.New("the content does not match its checksum")

// write adds a whole file or nothing. tmp is a folder on the same disk.
func (r repository) write(tmp, kind, name string, content io.Reader) error {
	file, err := os.CreateTemp(tmp, "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	if _, err = io.Copy(io.MultiWriter(file, hash), content); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if kind != configFile && hex.EncodeToString(hash.Sum(nil)) != name {
		return errDigest
	}
	return r.take(file.Name(), kind, name)
}

// take moves a file of the same disk in.
func (r repository) take(path, kind, name string) error {
	if err := os.MkdirAll(filepath.Dir(r.path(kind, name)), 0o700); err != nil {
		return err
	}
	return os.Rename(path, r.path(kind, name))
}

// entry is a file, as restic's REST protocol lists it.
type entry struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func (r repository) list(kind string) ([]entry, error) {
	entries := []entry{}
	err := filepath.WalkDir(r.path(kind, ""), func(_ string, file fs.DirEntry, err error) error {
		if err == nil && digestPattern.MatchString(file.Name()) {
			var info fs.FileInfo
			if info, err = file.Info(); err == nil {
				entries = append(entries, entry{file.Name(), info.Size()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return entries, err
}

// size counts the packs that can be listed.
func (r repository) size() (total int64) {
	packs, _ := r.list(packFiles)
	for _, pack := range packs {
		total += pack.Size
	}
	return total
}

// restic runs the program on this machine. tmp is a folder for its own use.
func (s *Store) restic(ctx context.Context, location, tmp string, args ...string) error {
	_, err := s.resticOutput(ctx, location, tmp, args...)
	return err
}

func (s *Store) resticOutput(ctx context.Context, location, tmp string, args ...string) ([]byte, error) {
	program, err := bundle.Restic(ctx, s.parts)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"--insecure-no-password", "--no-cache", "--quiet"}, args...)...)
	// The user may have restic set up for their own backups.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RESTIC_") })
	cmd.Env = append(cmd.Env, "RESTIC_REPOSITORY="+location, "TMPDIR="+tmp)
	cmd.SysProcAttr = child.EndWithParent(syscall.SIGKILL)
	out, err := cmd.CombinedOutput()
	switch {
	case err == nil || ctx.Err() != nil:
		return out, context.Cause(ctx)
	case saysFull(string(out)):
		err = errFull
	case len(out) > 0:
		err = errors.New(lastLines(string(out)))
	}
	return nil, fault.SnapshotFailed.Wrap(err, "%s", "restic "+args[0])
}

// lastLines keeps the cause from a program that reports every file that it could not handle.
func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-4):], "\n")
}
