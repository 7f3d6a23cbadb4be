package snapshot

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"regexp"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// ownKeys hold a cluster's address and authorities. Kubernetes writes them anew when they
// are missing, and until then holds back the pods that would have read the wrong ones.
var ownKeys = regexp.MustCompile(`^/registry/(masterleases/|configmaps/([^/]+/kube-root-ca\.crt|kube-system/extension-apiserver-authentication)$)`)

// RenewEtcd makes the staged database one that no client has seen. etcd is the
// snapshot's version of the program. foreign says that it is another cluster's.
func (n *Node) RenewEtcd(ctx context.Context, etcd bundle.Part, foreign bool) error {
	if _, err := fileset.Sync(ctx, n.conn, fileset.Set{Name: "snapshot-etcd", Files: []fileset.File{tool("etcd", etcd)}}); err != nil {
		return err
	}
	file, err := os.CreateTemp(n.store.tmp(), "etcd")
	if err != nil {
		return writeError(err, n.store.dir)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := n.conn.Run(ctx, remote.Cmd{Script: command("read-etcd"), Stdout: file}); err != nil {
		return explain(err)
	}
	// The clock is ahead of every revision so far, those of earlier restores too: etcd makes far fewer than one a microsecond.
	if err := renew(file.Name(), time.Now().UnixMicro(), foreign); err != nil {
		return fault.SnapshotFailed.Wrap(err, "%s", "etcd")
	}
	renewed, err := os.Open(file.Name())
	if err != nil {
		return err
	}
	defer renewed.Close()
	return explain(n.conn.Run(ctx, remote.Cmd{Script: command("write-etcd"), Stdin: renewed}))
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
			if foreign && ownKeys.Match(keyOf(value)) {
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

// keyOf reads the first field of etcd's KeyValue message.
func keyOf(message []byte) []byte {
	if number, _, size := protowire.ConsumeTag(message); number == 1 {
		key, _ := protowire.ConsumeBytes(message[size:])
		return key
	}
	return nil
}
