package kubeapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"
)

const (
	// pageSize keeps a list's buffer small in a cluster of many pods.
	pageSize   = "50"
	retryDelay = time.Second
)

// Meta is the part of an object's metadata that every watcher needs.
type Meta struct {
	Name, Namespace, UID, ResourceVersion string
	CreationTimestamp, DeletionTimestamp  time.Time
}

// Object is a struct with some of an API object's fields.
type Object interface{ Meta() Meta }

// Sink receives a watched collection. Its methods are called one at a time.
type Sink[T Object] interface {
	// Replace gives the whole collection, and says that the sink is current.
	Replace(all []*T)
	Put(*T)
	Delete(*T)
	// Fail says that the sink is out of date until the next Replace.
	Fail(error)
}

// Watch mirrors the collection at a path into sink until ctx ends.
func Watch[T Object](ctx context.Context, c *Client, path string, filter url.Values, sink Sink[T]) {
	query := func(pairs ...string) string {
		values := url.Values{}
		maps.Copy(values, filter)
		for i := 0; i < len(pairs); i += 2 {
			values.Set(pairs[i], pairs[i+1])
		}
		return path + "?" + values.Encode()
	}
	changed := func(object *T, deleted bool) {
		if deleted {
			sink.Delete(object)
		} else {
			sink.Put(object)
		}
	}
	for {
		listed := time.Now()
		version, err := list(ctx, c, query, sink)
		for err == nil {
			started := time.Now()
			version, err = Follow(ctx, c, query("watch", "true", "allowWatchBookmarks", "true", "resourceVersion", version), version, changed)
			if err == nil && time.Since(started) < retryDelay {
				err = errors.New("the watch ended at once")
			}
		}
		if ctx.Err() != nil {
			return
		}
		sink.Fail(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryDelay - time.Since(listed)):
		}
	}
}

func list[T Object](ctx context.Context, c *Client, query func(...string) string, sink Sink[T]) (version string, err error) {
	var all []*T
	for next := ""; ; {
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []*T
		}
		if err := c.Get(ctx, query("limit", pageSize, "continue", next), &page); err != nil {
			return "", err
		}
		all = append(all, page.Items...)
		if next = page.Metadata.Continue; next == "" {
			sink.Replace(all)
			return page.Metadata.ResourceVersion, nil
		}
	}
}

// Follow reads one watch. It returns the version to go on from when the server ends the watch.
func Follow[T Object](ctx context.Context, c *Client, path, version string, changed func(object *T, deleted bool)) (string, error) {
	body, err := c.do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return "", err
	}
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   string
			Object T
		}
		err := decoder.Decode(&event)
		switch {
		case event.Type == "ERROR":
			return "", errors.New("the watch has expired")
		case errors.Is(err, io.EOF):
			return version, nil
		case err != nil:
			return "", err
		case event.Type != "BOOKMARK":
			changed(&event.Object, event.Type == "DELETED")
		}
		version = event.Object.Meta().ResourceVersion
	}
}
