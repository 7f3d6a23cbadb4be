// Package audit reads the API server's audit log, which says who asked for what.
// deploy/node/config/audit-policy.yaml leaves out Kubernetes' own requests, and all bodies.
package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Path is the log. The API server's unit names it too.
const Path = "/run/dozekube-audit/audit.log"

// Stage says how far a request has come.
type Stage string

// Received is the stage before the answer. A watch lacks it: it is logged once, when its response starts.
const Received Stage = "RequestReceived"

// Event is one stage of one request.
type Event struct {
	AuditID               string
	Stage                 Stage
	Verb                  string
	RequestURI, UserAgent string
	User                  struct {
		Username string
		Groups   []string
		Extra    struct {
			PodUID []string `json:"authentication.kubernetes.io/pod-uid"`
		}
	}
	SourceIPs []netip.Addr
	ObjectRef struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	// ResponseStatus is empty while the request is only Received.
	ResponseStatus                           struct{ Code int }
	RequestReceivedTimestamp, StageTimestamp time.Time
}

// Source is the address of the connection. Earlier entries are what proxies claim.
func (e *Event) Source() netip.Addr {
	if len(e.SourceIPs) == 0 {
		return netip.Addr{}
	}
	return e.SourceIPs[len(e.SourceIPs)-1].Unmap()
}

// Succeeded reports whether the request has been answered with success.
func (e *Event) Succeeded() bool { return e.ResponseStatus.Code/100 == 2 }

// OnLease reports whether the request is about one Lease.
func (e *Event) OnLease() bool {
	return e.ObjectRef.APIGroup == "coordination.k8s.io" && e.ObjectRef.Resource == "leases" && e.ObjectRef.Name != "" && e.Verb != "watch"
}

// Streams reports whether the request may stay open for any time.
func (e *Event) Streams() bool {
	return e.Verb == "watch" || slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy"}, e.ObjectRef.Subresource)
}

// Writes reports whether the request may change what is stored. Reviews and tokens are only questions.
func (e *Event) Writes() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, e.Verb) && !e.Streams() &&
		e.ObjectRef.APIGroup != "authentication.k8s.io" && e.ObjectRef.APIGroup != "authorization.k8s.io" &&
		e.ObjectRef.Subresource != "token" && !strings.Contains(e.RequestURI, "dryRun=")
}

// Log follows a file that the API server appends to, rotates and, when it restarts, makes anew.
type Log struct {
	path    string
	file    *os.File
	reader  *bufio.Reader
	partial []byte
	begun   bool
}

// Follow returns a log whose first Read starts with the oldest event that is kept.
func Follow(path string) *Log { return &Log{path: path} }

// Read visits the events since the last call.
func (l *Log) Read(visit func(*Event)) error {
	if !l.begun {
		l.begun = true
		rotated, _ := filepath.Glob(strings.TrimSuffix(l.path, ".log") + "-*.log") // The pattern is valid.
		for _, path := range rotated {
			if l.open(path) == nil {
				_ = l.drain(visit) // These events only save a wait for newer ones.
			}
		}
	}
	// A file that had been replaced before it was drained has nothing more to come.
	current, statErr := os.Stat(l.path)
	if l.file != nil {
		opened, err := l.file.Stat()
		if err = errors.Join(err, l.drain(visit)); err != nil || statErr != nil || os.SameFile(opened, current) {
			return err
		}
	}
	if err := l.open(l.path); err != nil {
		return err
	}
	return l.drain(visit)
}

// Close releases the file.
func (l *Log) Close() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

func (l *Log) open(path string) error {
	l.Close()
	file, err := os.Open(path)
	if err == nil {
		l.file, l.reader, l.partial = file, bufio.NewReader(file), nil
	}
	return err
}

func (l *Log) drain(visit func(*Event)) error {
	for {
		line, err := l.reader.ReadBytes('\n')
		if l.partial = append(l.partial, line...); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var event Event
		if json.Unmarshal(l.partial, &event) == nil {
			visit(&event)
		}
		l.partial = nil
	}
}
