//go:build unix

package ssh

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// server is an sshd on loopback that runs commands with sh, as whoever runs the test.
type server struct {
	hostKeys []gossh.Signer
	allowed  gossh.PublicKey
	// startup runs before each command, as a shell's start-up files do.
	startup     string
	maxSessions int32

	port   int
	logins atomic.Int32
	// cut drops every connection.
	cut context.CancelFunc
}

func newKey(t *testing.T) (ed25519.PrivateKey, gossh.Signer) {
	t.Helper()
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	signer, err := gossh.NewSignerFromKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return key, signer
}

// newHome gives the test a scratch ~/.ssh with a default key.
func newHome(t *testing.T) gossh.Signer {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	return writeKey(t, "id_ed25519", "")
}

func writeKey(t *testing.T, name, passphrase string) gossh.Signer {
	t.Helper()
	key, signer := newKey(t)
	block, err := gossh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = gossh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, name, string(pem.EncodeToMemory(block)))
	return signer
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("HOME"), ".ssh", name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s *server) start(t *testing.T) *server {
	t.Helper()
	config := &gossh.ServerConfig{PublicKeyCallback: func(_ gossh.ConnMetadata, key gossh.PublicKey) (*gossh.Permissions, error) {
		if !sameKey(key, s.allowed) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	if s.hostKeys == nil {
		_, key := newKey(t)
		s.hostKeys = []gossh.Signer{key}
	}
	for _, key := range s.hostKeys {
		config.AddHostKey(key)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.port = listener.Addr().(*net.TCPAddr).Port
	var ctx context.Context
	ctx, s.cut = context.WithCancel(t.Context())
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			s.logins.Add(1)
			go s.serve(conn, config)
		}
	}()
	return s
}

func (s *server) login() profile.Login {
	return profile.Login{Address: "127.0.0.1", Port: s.port, User: "root"}
}

func (s *server) serve(conn net.Conn, config *gossh.ServerConfig) {
	_, channels, requests, err := gossh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go gossh.DiscardRequests(requests)
	var sessions atomic.Int32
	for request := range channels {
		switch {
		case request.ChannelType() == "direct-tcpip":
			go forward(request)
		case s.maxSessions > 0 && sessions.Load() >= s.maxSessions:
			_ = request.Reject(gossh.ConnectionFailed, "open failed")
		default:
			sessions.Add(1)
			go func() {
				defer sessions.Add(-1)
				s.session(request)
			}()
		}
	}
}

func forward(request gossh.NewChannel) {
	var to struct {
		Host     string
		Port     uint32
		From     string
		FromPort uint32
	}
	_ = gossh.Unmarshal(request.ExtraData(), &to)
	conn, err := net.Dial("tcp", net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port))))
	if err != nil {
		_ = request.Reject(gossh.ConnectionFailed, "Connection refused")
		return
	}
	defer conn.Close()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	go gossh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(channel, conn) }()
	_, _ = io.Copy(conn, channel)
}

func (s *server) session(request gossh.NewChannel) {
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	var cmd *exec.Cmd
	for request := range requests {
		if request.Type == "signal" && cmd != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		}
		var line struct{ Text string }
		if request.Type != "exec" || gossh.Unmarshal(request.Payload, &line) != nil {
			_ = request.Reply(false, nil)
			continue
		}
		// A node runs Linux. The sh of macOS is a bash from 2007, which mangles the byte 1.
		if runtime.GOOS == "darwin" {
			line.Text = strings.Replace(line.Text, "/bin/sh", "/bin/dash", 1)
		}
		cmd = exec.Command("sh", "-c", s.startup+"\n"+line.Text)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = channel, channel.Stderr(), &syscall.SysProcAttr{Setpgid: true}
		stdin, _ := cmd.StdinPipe()
		if err := cmd.Start(); err != nil {
			_ = channel.Close()
			return
		}
		_ = request.Reply(true, nil)
		go func() {
			_, _ = io.Copy(stdin, channel)
			_ = stdin.Close()
		}()
		go func() {
			_ = cmd.Wait()
			_, _ = channel.SendRequest("exit-status", false, gossh.Marshal(struct{ Code uint32 }{uint32(cmd.ProcessState.ExitCode())}))
			_ = channel.Close()
		}()
	}
}

func mustDial(t *testing.T, target Target) *Client {
	t.Helper()
	c, err := Dial(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}
