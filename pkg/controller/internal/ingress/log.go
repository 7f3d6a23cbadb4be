package ingress

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/fsnotify/fsnotify"
)

// patience is how long a complaint waits for its Ingress to reach the mirror. An older one may be out of date.
const patience = time.Minute

// complaint is a line of Traefik's log, which has only warnings and errors.
type complaint struct{ Namespace, Ingress, RouterName, MiddlewareName, ServiceName, Message, Error string }

// traefikLog reads the kubelet's files. Following the log through the API would have the kubelet poll for as long as it runs.
type traefikLog struct {
	pattern string
	watcher *fsnotify.Watcher
	// places says how far each link's file has been read.
	places map[string]place
	// pending has the time of each complaint that has not been passed on.
	pending map[complaint]time.Time
}

type place struct {
	file   fs.FileInfo
	offset int64
}

// followLog calls changed whenever there may be more to read.
func followLog(pattern string, changed func()) (*traefikLog, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(pattern), 0o755), watcher.Add(filepath.Dir(pattern))); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	go func() {
		for open := true; open; changed() {
			select {
			case _, open = <-watcher.Events:
			case _, open = <-watcher.Errors:
			}
		}
	}()
	return &traefikLog{pattern: pattern, watcher: watcher, pending: map[complaint]time.Time{}}, nil
}

func (l *traefikLog) close() { _ = l.watcher.Close() }

func (l *traefikLog) read() error {
	links, err := filepath.Glob(l.pattern)
	places := map[string]place{}
	for _, link := range links {
		var readErr error
		if places[link], readErr = l.readFrom(link, l.places[link]); !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	l.places = places
	return err
}

func (l *traefikLog) readFrom(link string, from place) (place, error) {
	target, err := os.Readlink(link)
	if err != nil {
		return from, err
	}
	// The folder also tells of the new file after a rotation.
	if err := l.watcher.Add(filepath.Dir(target)); err != nil {
		return from, err
	}
	file, err := os.Open(target)
	if err != nil {
		return from, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return from, err
	}
	if !os.SameFile(info, from.file) {
		from = place{file: info}
	}
	for lines := bufio.NewReader(io.NewSectionReader(file, from.offset, info.Size())); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return from, nil // The rest of the line is yet to come.
		}
		from.offset += int64(len(line))
		l.note(line)
	}
}

// note takes a line as the runtime writes it: the time, the stream, a tag and the text.
func (l *traefikLog) note(line string) {
	var c complaint
	fields := strings.SplitN(line, " ", 4)
	if len(fields) < 4 || json.Unmarshal([]byte(fields[3]), &c) != nil {
		return
	}
	// A middleware speaks of single requests, and Traefik tries a status again.
	if c.MiddlewareName != "" || strings.Contains(c.Message, "updating ingress status") {
		return
	}
	if at, err := time.Parse(time.RFC3339Nano, fields[0]); err == nil && c.Ingress+c.RouterName != "" {
		l.pending[c] = at
	}
}

// complaintsAbout gives each complaint once.
func (l *traefikLog) complaintsAbout(all []served, now time.Time) iter.Seq2[*ingress, string] {
	return func(yield func(*ingress, string) bool) {
		if len(l.pending) == 0 {
			return
		}
		known := map[string]*ingress{}
		for _, s := range slices.Backward(all) {
			for _, name := range s.namesInLog() {
				known[name] = s.ingress
			}
		}
		for c, at := range l.pending {
			var subject *ingress
			for _, name := range c.subjects() {
				subject = cmp.Or(subject, known[name])
			}
			switch {
			case now.Sub(at) > patience:
				delete(l.pending, c)
			case subject != nil && !at.Before(subject.Metadata.CreationTimestamp):
				if delete(l.pending, c); !yield(subject, c.text()) {
					return
				}
			}
		}
	}
}

// namesInLog are the Ingress's own key, and the stems of the names of its routers.
func (s served) namesInLog() []string {
	namespace, name := s.Metadata.Namespace, s.Metadata.Name
	names := []string{s.Key()}
	if s.provider == nginx {
		if s.catchesAll() {
			names = append(names, "default-backend@kubernetesingressnginx")
		}
		return append(names, fmt.Sprintf("%s-%d-%s-%d@kubernetesingressnginx", namespace, len(namespace), name, len(name)))
	}
	if s.catchesAll() {
		names = append(names, "default-router@kubernetes")
	}
	for _, rule := range s.Spec.Rules {
		for _, route := range rule.HTTP.Paths {
			words := strings.FieldsFunc(namespace+"-"+name+"-"+rule.Host+route.Path, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
			names = append(names, strings.Join(words, "-")+"@kubernetes")
		}
	}
	return names
}

// subjects are the names by which the complaint's Ingress may be known.
func (c complaint) subjects() []string {
	if c.Ingress != "" {
		// Some lines have NAMESPACE/NAME and the path's number here.
		name, _, _ := strings.Cut(strings.TrimPrefix(c.Ingress, c.Namespace+"/"), " ")
		return []string{c.Namespace + "/" + name}
	}
	stem := routerSuffix().ReplaceAllString(c.RouterName, "@")
	// A router of several entry points has a copy under the name of each.
	_, withoutEntryPoint, _ := strings.Cut(stem, "-")
	return []string{stem, withoutEntryPoint}
}

var routerSuffix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(-rule-\d+-(path-\d+|default-backend)[-a-z]*|-[0-9a-f]{20})@`)
})

func (c complaint) text() string {
	parts := slices.DeleteFunc([]string{c.Message, c.ServiceName, c.Error}, func(part string) bool { return part == "" })
	start := "Traefik says"
	if c.Message == "" {
		start = "Traefik has dropped a route"
	}
	return fmt.Sprintf("%s: %.900s", start, strings.TrimSpace(strings.Join(parts, ": ")))
}
