package kubeconfig

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/homedir"
)

// account is someone whose kubectl is to know the cluster.
type account struct {
	// paths are the files that their kubectl merges.
	paths []string
	// other is set unless this program runs as them.
	other *user.User
}

var lookUpUser, effectiveUser = user.Lookup, os.Geteuid

// Files says which kubeconfig is to know the clusters of a home.
type Files struct {
	// Path is the one file to use. Without it, they are those that the user's kubectl reads.
	Path string
	// Home is the folder of the profiles.
	Home string
	// Context is what the profile's entries are called, if not by its name.
	Context string
}

// self is the account that this program runs as.
func (k Files) self() account {
	if k.Path != "" {
		return account{paths: []string{k.Path}}
	}
	if paths := filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)); len(paths) > 0 {
		return account{paths: paths}
	}
	return account{paths: []string{defaultPath(homedir.HomeDir())}}
}

// accounts adds the user who ran sudo. It gives this program root's home, where their own kubectl does not look.
func (k Files) accounts() []account {
	me, name := k.self(), os.Getenv("SUDO_USER")
	if name == "" || k.Path != "" || effectiveUser() != 0 || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return []account{me}
	}
	caller, err := lookUpUser(name)
	if err != nil {
		return []account{me}
	}
	if _, err := os.Stat(caller.HomeDir); err != nil {
		return []account{me}
	}
	theirs := account{paths: []string{defaultPath(caller.HomeDir)}, other: caller}
	if theirs.paths[0] == me.paths[0] {
		return []account{theirs}
	}
	return []account{me, theirs}
}

func defaultPath(home string) string {
	return filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)
}

// handOver gives the account a file that was just made for it, and the file's folder.
func (a account) handOver(f *file) error {
	if a.other == nil || f.exists {
		return nil
	}
	uid, uidErr := strconv.Atoi(a.other.Uid)
	gid, gidErr := strconv.Atoi(a.other.Gid)
	if uidErr != nil || gidErr != nil {
		return f.unwritable(fs.ErrInvalid)
	}
	if err := errors.Join(os.Lchown(filepath.Dir(f.path), uid, gid), os.Lchown(f.target, uid, gid)); err != nil {
		return f.unwritable(err)
	}
	return nil
}
