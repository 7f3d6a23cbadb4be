package loop

import (
	"context"
	"maps"
	"time"
)

// repeatAfter is half of the time for which the API server keeps an event.
const repeatAfter = 30 * time.Minute

// Kind is the type of an object.
type Kind struct{ APIVersion, Name string }

// Event is a note that `kubectl describe` shows on an object.
type Event struct {
	Warning         bool
	Reason, Message string
}

type occurrence struct {
	uid string
	Event
}

// Record sends an event unless the object has just had it, so each pass may call it. It only
// logs a failure, since nothing depends on an event.
func (l *Loop) Record(ctx context.Context, kind Kind, o Object, e Event) {
	meta, now, level := o.Meta(), time.Now(), "Normal"
	if now.Sub(l.recorded[occurrence{meta.UID, e}]) < repeatAfter {
		return
	}
	if e.Warning {
		level = "Warning"
	}
	stamp := now.UTC().Format(time.RFC3339)
	err := l.API.Create(ctx, "/api/v1/namespaces/"+meta.Namespace+"/events", Fields{
		"metadata":       Fields{"generateName": meta.Name + "-"},
		"involvedObject": Fields{"apiVersion": kind.APIVersion, "kind": kind.Name, "namespace": meta.Namespace, "name": meta.Name, "uid": meta.UID},
		"source":         Fields{"component": "dozekube"},
		"type":           level, "reason": e.Reason, "message": e.Message, "firstTimestamp": stamp, "lastTimestamp": stamp, "count": 1,
	})
	if err != nil {
		l.Log.Printf("cannot record an event on %s: %v", o.Key(), err)
		return
	}
	maps.DeleteFunc(l.recorded, func(_ occurrence, sent time.Time) bool { return now.Sub(sent) >= repeatAfter })
	l.recorded[occurrence{meta.UID, e}] = now
}
