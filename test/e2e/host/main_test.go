// Package host tests what container nodes share with the user's machine: ports,
// folders, limits, names, proxies and the container engine.
package host

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(dnsAddressVariable); address != "" {
		fmt.Println(serveDNS(address))
		os.Exit(1)
	}
	harness.Main(m)
}

// saved is the part of a profile's config.json that these tests read.
type saved struct {
	ID, Driver string
	Published  map[int]int
	Nodes      []struct {
		HostIP string
		SSH    struct {
			Port    int
			HostKey string
		}
	}
}

func profilePath(h *harness.H) string {
	return filepath.Join(h.Home, "profiles", h.Profile, "config.json")
}

func load(h *harness.H) saved {
	h.T.Helper()
	var p saved
	check(h.T, json.Unmarshal([]byte(read(h.T, profilePath(h))), &p))
	return p
}

// engine runs the client of the profile's engine, which must succeed.
func (p saved) engine(t testing.TB, args ...string) string {
	t.Helper()
	r := harness.Finish(exec.Command(p.Driver, args...))
	check(t, r.Err())
	return strings.TrimSpace(r.Stdout)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func write(t testing.TB, path, content string, mode os.FileMode) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), mode))
}

// listen holds a port until the test ends. Port 0 is any free one.
func listen(t testing.TB, host string, port int) (net.Listener, int) {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// unusedPort lies below the ports that dozekube and outgoing connections take, so it stays unused.
func unusedPort(t testing.TB) int {
	t.Helper()
	for port := 12000 + os.Getpid()%4000; port < 20000; port++ {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			check(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// waitForOutput waits until a command in a pod prints want.
func waitForOutput(h *harness.H, pod, want string, command ...string) {
	h.T.Helper()
	harness.Eventually(h.T, strings.Join(command, " "), func() error {
		if r := h.TryKubectl(append([]string{"exec", pod, "--"}, command...)...); !strings.Contains(r.Stdout, want) {
			return fmt.Errorf("want %q from %s", want, r)
		}
		return nil
	})
}
