package snapshot

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// serve runs a script on a node with the store at the other end of its standard input and
// output. There restic speaks its REST protocol over HTTP/2, as it would with rclone. So the
// node needs no route to this machine, and its access ends with the script.
func (s *Store) serve(ctx context.Context, node remote.Runner, script string, stderr io.Writer) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		conn := bufferedConn{near, bufio.NewReader(near)}
		// The server allows only seconds for a greeting, and the node may be slower.
		if _, err := conn.reader.Peek(1); err == nil {
			//nolint:staticcheck // net/http serves only listeners, and this is one connection.
			new(http2.Server).ServeConn(conn, &http2.ServeConnOpts{
				Handler: restHandler{s, fail}, BaseConfig: &http.Server{ErrorLog: log.New(io.Discard, "", 0)},
			})
		}
		_ = near.Close()
	}()
	err := node.Run(ctx, remote.Cmd{Script: script, Stdin: far, Stdout: far, Stderr: stderr})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// restHandler lets a node read the store and add to it, but neither change nor remove a file.
// rest-server's handler would need as much around it: it only logs a full disk, keeps
// locks as files, and leaves among the packs the temporary files of a command that is killed.
type restHandler struct {
	store *Store
	// fail ends the script at once, where restic would retry for minutes.
	fail func(error)
}

func (h restHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data := h.store.data()
	kind, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	isContent, reads := slices.Contains(contentKinds, kind), r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case kind == "locks": // Store.Use does their job, and leaves none behind when it is killed.
		_, _ = io.Copy(io.Discard, r.Body)
		if reads {
			writeList(w, []entry{})
		}
	case kind == configFile && reads:
		h.send(w, r, data.path(kind, ""))
	case !isContent && kind != keyFiles:
		http.NotFound(w, r)
	case name == "" && reads:
		if entries, err := data.list(kind); err != nil {
			h.fail(damaged(string(data), err))
		} else {
			writeList(w, entries)
		}
	case !digestPattern.MatchString(name):
		http.NotFound(w, r)
	case reads:
		h.send(w, r, data.path(kind, name))
	case isContent && r.Method == http.MethodPost:
		if err := data.write(h.store.tmp(), kind, name, r.Body); err != nil {
			if _, local := errors.AsType[*fs.PathError](err); local {
				h.fail(writeError(err, h.store.dir))
			}
			w.WriteHeader(http.StatusInsufficientStorage)
		}
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

func (h restHandler) send(w http.ResponseWriter, r *http.Request, path string) {
	file, err := os.Open(path)
	if err != nil {
		h.fail(damaged(h.store.dir, err))
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
}

func writeList(w http.ResponseWriter, entries []entry) {
	w.Header().Set("Content-Type", "application/vnd.x.restic.rest.v2")
	_ = json.NewEncoder(w).Encode(entries) // restic notices a cut answer.
}
