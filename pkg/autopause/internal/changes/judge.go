package changes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/etcd"
)

// Change is an object that was created, deleted, or changed in more than its timestamps.
type Change struct {
	// Key is the object's place in etcd, which ends with its namespace, if it has one, and its name.
	Key string
	// Kind, Name and Progress are set for a custom resource, unless it was deleted.
	Kind, Name string
	Progress   Progress
}

// Progress is what a custom resource says of its controller's work, by Kubernetes' conventions.
type Progress int

// The kinds of progress.
const (
	// Deleted also stands for every built-in object, which says nothing here.
	Deleted Progress = iota
	// NoStatus has not been seen by a controller yet, or has none.
	NoStatus
	Unfinished
	Finished
)

// heartbeats are the folders whose objects change all the time, and mean no work.
var heartbeats = []string{"leases", "masterleases", "peerserverleases", "events"}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?`)

// protobufMagic starts a built-in object. Custom resources are stored as JSON.
var protobufMagic = []byte("k8s\x00")

// Field numbers of a stored built-in object.
const envelopeObject, objectMetadata, metadataManagedFields = 2, 1, 17

// judge compares two versions of an object, either of which may be empty. It reports false for a heartbeat.
func judge(key string, before, after []byte) (Change, bool) {
	folder, _, _ := strings.Cut(strings.TrimPrefix(key, etcd.Prefix), "/")
	if slices.Contains(heartbeats, folder) || len(before) > 0 && len(after) > 0 && bytes.Equal(substance(before), substance(after)) {
		return Change{}, false
	}
	change := Change{Key: key}
	var object customResource
	// A field of another shape is an error that leaves the others filled.
	if _ = json.Unmarshal(after, &object); object.Kind != "" && strings.Contains(folder, ".") {
		change.Kind, change.Progress = strings.ToLower(object.Kind), object.progress()
		change.Name = strings.TrimPrefix(object.Metadata.Namespace+"/"+object.Metadata.Name, "/")
	}
	return change, true
}

// substance leaves out of an object what a controller rewrites only to show that it has looked.
func substance(stored []byte) []byte {
	var kept []byte
	var object map[string]any
	if envelope, ok := bytes.CutPrefix(stored, protobufMagic); ok {
		for number, value := range etcd.Fields(etcd.Field(envelope, envelopeObject)) {
			if number != objectMetadata {
				kept = etcd.Append(kept, number, timestamp.ReplaceAll(value, nil))
				continue
			}
			for number, value := range etcd.Fields(value) {
				if number != metadataManagedFields {
					kept = etcd.Append(kept, number, timestamp.ReplaceAll(value, nil))
				}
			}
		}
		return kept
	} else if json.Unmarshal(stored, &object) != nil {
		return stored
	}
	if metadata, ok := object["metadata"].(map[string]any); ok {
		delete(metadata, "managedFields")
		// A resource with no status subresource counts its status in its generation.
		delete(metadata, "generation")
	}
	// A new time in the spec is a request, such as for a restart.
	spec, _ := json.Marshal(object["spec"]) // What was decoded can be encoded.
	kept, _ = json.Marshal(object)
	return append(timestamp.ReplaceAll(kept, nil), spec...)
}

type customResource struct {
	Kind     string
	Metadata struct {
		Namespace, Name, DeletionTimestamp string
		Generation                         int64
	}
	Status *struct {
		ObservedGeneration int64
		Conditions         []struct {
			Type, Status       string
			ObservedGeneration int64
		}
	}
}

func (r customResource) progress() Progress {
	if r.Metadata.DeletionTimestamp != "" {
		return Unfinished
	} else if r.Status == nil {
		return NoStatus
	}
	var observed int64
	for _, c := range r.Status.Conditions {
		if c.Type == "Reconciling" && c.Status == "True" {
			return Unfinished
		}
		observed = max(observed, c.ObservedGeneration)
	}
	if observed = cmp.Or(r.Status.ObservedGeneration, observed); observed != 0 && observed < r.Metadata.Generation {
		return Unfinished
	}
	return Finished
}
