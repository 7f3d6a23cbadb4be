package link

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
)

// ErrNoLink means that a worker's daemon is not connected.
var ErrNoLink = errors.New("its auto-pause is not connected")

// Hub is the control plane's end of the links.
type Hub struct {
	workers []string
	touch   func(sleep.Reason)

	mu      sync.Mutex
	conns   map[string]*peer
	lastID  uint64
	waiting map[uint64]chan message
}

type peer struct {
	conn
	gone chan struct{}
}

// NewHub accepts only the named workers. Their activity goes to touch, and so
// does their coming and going, which the cluster must be awake to notice.
func NewHub(workers []string, touch func(sleep.Reason)) *Hub {
	return &Hub{workers: workers, touch: touch, conns: map[string]*peer{}, waiting: map[uint64]chan message{}}
}

// Serve accepts workers until ctx ends. config has the server's certificate and ClientCAs.
func (h *Hub) Serve(ctx context.Context, listener net.Listener, config *tls.Config) error {
	config = config.Clone()
	config.ClientAuth, config.MinVersion = tls.RequireAndVerifyClientCert, tls.VersionTLS13
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		raw, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		wg.Go(func() {
			defer raw.Close()
			defer context.AfterFunc(ctx, func() { raw.Close() })()
			if err := h.serve(ctx, tls.Server(raw, config)); err != nil {
				log.Printf("refused a link from %s: %v", raw.RemoteAddr(), err)
			}
		})
	}
}

func (h *Hub) serve(ctx context.Context, secure *tls.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		return err
	}
	user := secure.ConnectionState().PeerCertificates[0].Subject.CommonName
	name, ok := strings.CutPrefix(user, UserPrefix)
	if !ok || !slices.Contains(h.workers, name) {
		return fmt.Errorf("%q is not a worker's auto-pause", user)
	}

	p := &peer{conn: conn{Conn: secure}, gone: make(chan struct{})}
	h.mu.Lock()
	old := h.conns[name]
	h.conns[name] = p
	h.mu.Unlock()
	if old != nil {
		old.Close()
	}
	h.touch(sleep.Because(sleep.Work, "node "+name))
	for decoder := json.NewDecoder(p); ; {
		var m message
		if decoder.Decode(&m) != nil {
			break
		}
		if m.Op == opNotify {
			h.touch(m.Cause)
			continue
		}
		h.mu.Lock()
		if answer, ok := h.waiting[m.ID]; ok {
			delete(h.waiting, m.ID)
			answer <- m
		}
		h.mu.Unlock()
	}
	h.mu.Lock()
	if h.conns[name] == p {
		delete(h.conns, name)
	}
	h.mu.Unlock()
	close(p.gone)
	h.touch(sleep.Because(sleep.Work, "node "+name))
	return nil
}

// Survey tells a worker which pods are controllers, and asks what keeps it awake and what its pods have done.
func (h *Hub) Survey(ctx context.Context, worker string, controllers []string) ([]sleep.Reason, conduct.Records, error) {
	answer, err := h.call(ctx, worker, opReasons, controllers)
	return answer.Reasons, answer.Records, err
}

// Freeze freezes a worker.
func (h *Hub) Freeze(ctx context.Context, worker string, controllers []string) error {
	_, err := h.call(ctx, worker, opFreeze, controllers)
	return err
}

// PageOut has a frozen worker give back what memory it can.
func (h *Hub) PageOut(ctx context.Context, worker string) error {
	_, err := h.call(ctx, worker, opPageOut, nil)
	return err
}

// FreezePods stops those of a worker's pods that have these UIDs, and resumes its others.
func (h *Hub) FreezePods(ctx context.Context, worker string, uids []string) error {
	_, err := h.call(ctx, worker, opPods, uids)
	return err
}

// Thaw tells every worker to thaw, and waits for none. One that is cut off thaws by itself.
func (h *Hub) Thaw() {
	h.mu.Lock()
	peers := slices.Collect(maps.Values(h.conns))
	h.mu.Unlock()
	for _, p := range peers {
		p.send(message{Op: opThaw})
	}
}

func (h *Hub) call(ctx context.Context, worker string, request op, pods []string) (message, error) {
	answer := make(chan message, 1)
	h.mu.Lock()
	h.lastID++
	p, id := h.conns[worker], h.lastID
	h.waiting[id] = answer
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		delete(h.waiting, id)
		h.mu.Unlock()
	}()
	if p == nil {
		return message{}, ErrNoLink
	}
	p.send(message{ID: id, Op: request, Pods: pods})
	select {
	case m := <-answer:
		if m.Busy {
			return m, sleep.ErrBusy
		} else if m.Error != "" {
			return m, errors.New(m.Error)
		}
		return m, nil
	case <-p.gone:
		return message{}, ErrNoLink
	case <-ctx.Done():
		return message{}, ctx.Err()
	}
}
