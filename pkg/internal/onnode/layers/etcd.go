//go:build linux

package layers

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"

	"github.com/dozekube/dozekube/pkg/internal/base/etcd"
)

const database = "/etcd/member/snap/db"

// ownKeys hold a cluster's address and authorities. Kubernetes writes them anew when they
// are missing, and until then holds back the pods that would have read the wrong ones.
var ownKeys = regexp.MustCompile(`^/registry/(masterleases/|configmaps/([^/]+/kube-root-ca\.crt|kube-system/extension-apiserver-authentication)$)`)

// renewEtcd makes the staged database one that no client has seen.
func (n node) renewEtcd(revision int64, foreign bool) error {
	if !n.Has(staged + database) {
		return errors.New("the snapshot holds no etcd database")
	}
	err := filepath.WalkDir(n.At(staged+"/etcd"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			return errors.New("the snapshot has a link in etcd's folder")
		}
		return err
	})
	if err == nil {
		err = n.replayLog()
	}
	if err != nil {
		return err
	}
	return renew(n.At(staged+database), revision, foreign)
}

// replayLog has the snapshot's etcd apply to its database what only its log held.
func (n node) replayLog() error {
	cmd := exec.Command(n.At(layout.SnapshotTools+"/etcd"), "--name=dozekube", "--data-dir="+n.At(staged+"/etcd"),
		"--heartbeat-interval=10", "--election-timeout=50", "--unsafe-no-fsync",
		"--listen-client-urls=unix://client:0", "--advertise-client-urls=unix://client:0", "--listen-peer-urls=unix://peer:0")
	cmd.Dir = n.At(stageDir)
	tieToUs(cmd)
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	last, served := "", false
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		if last = lines.Text(); !served && strings.Contains(last, "init daemon") {
			served = cmd.Process.Signal(syscall.SIGTERM) == nil
		}
	}
	_ = cmd.Wait() // It ends by the signal.
	if !served {
		return fmt.Errorf("etcd cannot open the snapshot's data: %.400s", last)
	}
	return nil
}

// renew has etcd go on from at least revision, with all before it compacted. A client
// that resumes a watch is then told that it is too late, and lists again.
func renew(path string, revision int64, foreign bool) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	if err != nil {
		return err
	}
	return errors.Join(db.Update(func(tx *bbolt.Tx) error {
		keys, meta := tx.Bucket([]byte("key")), tx.Bucket([]byte("meta"))
		if keys == nil || meta == nil {
			return errors.New("the database has no keys")
		}
		var drop [][]byte
		cursor := keys.Cursor()
		for at, value := cursor.First(); at != nil; at, value = cursor.Next() {
			revision = max(revision, int64(binary.BigEndian.Uint64(at))+1)
			if foreign && ownKeys.Match(etcd.Field(value, etcd.Key)) {
				drop = append(drop, bytes.Clone(at))
			}
		}
		for _, at := range drop {
			if err := keys.Delete(at); err != nil {
				return err
			}
		}
		// A revision is stored as its number, an underscore and a position within it.
		at := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, uint64(revision)), '_'), 0)
		return meta.Put([]byte("scheduledCompactRev"), at)
	}), db.Close())
}
