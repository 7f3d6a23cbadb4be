package changes

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/etcd"
)

func configMap(data, managed string) string {
	metadata := etcd.Append(etcd.Append(nil, 1, []byte("name")), metadataManagedFields, []byte(managed))
	object := etcd.Append(etcd.Append(nil, objectMetadata, metadata), 2, []byte(data))
	return string(protobufMagic) + string(etcd.Append(nil, envelopeObject, object))
}

func TestHeartbeatsAreNoChange(t *testing.T) {
	const widget, builtIn = "/registry/example.test/widgets/default/a", "/registry/configmaps/default/a"
	for name, c := range map[string]struct {
		key, before, after string
		changed            bool
	}{
		"a lease":            {"/registry/leases/default/a", "1", "2", false},
		"a new event":        {"/registry/events/default/a", "", "2", false},
		"a creation":         {builtIn, "", configMap("a", ""), true},
		"a deletion":         {builtIn, configMap("a", ""), "", true},
		"new data":           {builtIn, configMap("a", "1"), configMap("b", "1"), true},
		"a new manager":      {builtIn, configMap("a", "1"), configMap("a", "22"), false},
		"a time in data":     {builtIn, configMap("at 2026-01-01 10:00:00.5", ""), configMap("at 2026-01-01 10:00:10.25", ""), false},
		"only a time":        {widget, `{"metadata":{"managedFields":[1]},"status":{"at":"2026-01-01T10:00:00Z"}}`, `{"metadata":{},"status":{"at":"2026-01-01T10:03:00Z"}}`, false},
		"a time in the spec": {widget, `{"spec":{"at":"2026-01-01T10:00:00Z"}}`, `{"spec":{"at":"2026-01-01T10:03:00Z"}}`, true},
		"encrypted":          {builtIn, "k8s:enc:1", "k8s:enc:2", true},
	} {
		if _, changed := judge(c.key, []byte(c.before), []byte(c.after)); changed != c.changed {
			t.Errorf("%s: changed is %v", name, changed)
		}
	}
}

func TestProgress(t *testing.T) {
	for rest, want := range map[string]Progress{
		`}`:                                     NoStatus,
		`},"status":{}`:                         Finished,
		`},"status":{"observedGeneration":2}`:   Finished,
		`},"status":{"observedGeneration":1}`:   Unfinished,
		`},"status":{"conditions":"odd"}`:       Finished,
		`,"deletionTimestamp":"x"},"status":{}`: Unfinished,
		`},"status":{"conditions":[{"type":"Ready","observedGeneration":1}]}`: Unfinished,
		`},"status":{"conditions":[{"type":"Reconciling","status":"True"}]}`:  Unfinished,
	} {
		change, _ := judge("/registry/example.test/widgets/default/a", nil, []byte(`{"kind":"Widget","metadata":{"namespace":"default","name":"a","generation":2`+rest+`}`))
		if change.Progress != want || change.Kind != "widget" || change.Name != "default/a" {
			t.Errorf("%s: got %+v, want progress %d", rest, change, want)
		}
	}
}

func TestReadWatch(t *testing.T) {
	var stream, response []byte
	for _, key := range []string{"/registry/secrets/a/b", "/registry/leases/a/b", "/registry/namespaces/c"} {
		pair := etcd.Append(etcd.Append(nil, etcd.Key, []byte(key)), etcd.Value, []byte("value"))
		response = etcd.Append(response, responseEvents, etcd.Append(nil, eventCurrent, pair))
	}
	for _, message := range [][]byte{nil, response} {
		stream = append(binary.BigEndian.AppendUint32(append(stream, 0), uint32(len(message))), message...)
	}
	var seen []string
	err := readWatch(bytes.NewReader(stream), func() { seen = append(seen, "ready") }, func(c Change) { seen = append(seen, c.Key) })
	if !errors.Is(err, io.EOF) || !slices.Equal(seen, []string{"ready", "/registry/secrets/a/b", "/registry/namespaces/c"}) {
		t.Errorf("saw %q, then %v", seen, err)
	}
}
