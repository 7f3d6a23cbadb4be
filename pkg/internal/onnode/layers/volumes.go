//go:build linux

package layers

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dozekube/dozekube/pkg/internal/base/etcd"
)

// A route leads into a protobuf message, by the numbers of fields. Kubernetes' own types would double this program's size.
type route = []protowire.Number

const (
	// An object is stored as this, and then an envelope with the object in a field.
	objectMagic                  = "k8s\x00"
	inEnvelope  protowire.Number = 2
)

// inPod is spec.volumes.hostPath.path, in a pod or a template of one.
var inPod = route{2, 1, 2, 1, 1}

// hostPathRoutes lead to the host paths in each kind of object, by its folder in etcd.
var hostPathRoutes = map[string][]route{
	"pods":              {inPod},
	"deployments":       {slices.Concat(route{2, 3}, inPod)},
	"statefulsets":      {slices.Concat(route{2, 3}, inPod)},
	"daemonsets":        {slices.Concat(route{2, 2}, inPod)},
	"jobs":              {slices.Concat(route{2, 6}, inPod)},
	"cronjobs":          {slices.Concat(route{2, 5, 2, 6}, inPod)},
	"persistentvolumes": {{2, 2, 3, 1}, {2, 2, 20, 1}},
}

// listVolumes returns the host paths of the cluster's volumes. It reads etcd's database, which must
// be frozen or stopped, since the API of a cluster that is asleep, paused or stopped does not answer.
func (n node) listVolumes() (paths []string, err error) {
	if !n.Has(state + database) {
		return nil, nil
	}
	// etcd has a lock on its own file.
	const copied = work + "/etcd-copy"
	defer func() { err = errors.Join(err, n.Remove(copied)) }()
	if err := n.Copy(state+database, copied); err != nil {
		return nil, err
	}
	db, err := bbolt.Open(n.At(copied), 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	byObject := map[string][]string{}
	err = db.View(func(tx *bbolt.Tx) error {
		revisions := tx.Bucket([]byte("key"))
		if revisions == nil {
			return nil
		}
		// Each revision of an object replaces the one before, and a deletion has no value.
		return revisions.ForEach(func(_, revision []byte) error {
			key := string(etcd.Field(revision, etcd.Key))
			kind, _, _ := strings.Cut(strings.TrimPrefix(key, etcd.Prefix), "/")
			delete(byObject, key)
			if envelope, ok := bytes.CutPrefix(etcd.Field(revision, etcd.Value), []byte(objectMagic)); ok {
				for _, r := range hostPathRoutes[kind] {
					for _, p := range etcd.Follow(etcd.Field(envelope, inEnvelope), r...) {
						byObject[key] = append(byObject[key], string(p))
					}
				}
			}
			return nil
		})
	})
	return sorted(slices.Concat(slices.Collect(maps.Values(byObject))...)), err
}
