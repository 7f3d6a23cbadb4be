package host

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const (
	// dnsAddressVariable turns this test program into a name server.
	dnsAddressVariable = "E2E_DNS_ADDRESS"
	// upstream lies in the Service range, which a node never routes outside, so no lookup leaves the machine.
	upstream = "10.111.0.54"
)

// serveDNS knows one name, outside.test.
func serveDNS(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	buffer := make([]byte, 4096)
	for {
		n, client, err := socket.ReadFrom(buffer)
		if err != nil {
			return err
		}
		var m dnsmessage.Message
		if m.Unpack(buffer[:n]) != nil || len(m.Questions) != 1 {
			continue
		}
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		if q := m.Questions[0]; q.Name.String() != "outside.test." {
			m.RCode = dnsmessage.RCodeNameError
		} else if q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 30},
				Body:   &dnsmessage.AResource{A: [4]byte{203, 0, 113, 7}},
			}}
		}
		if reply, err := m.Pack(); err == nil {
			_, _ = socket.WriteTo(reply, client)
		}
	}
}

// useUpstream has the engines give new containers our name server, as a user's configuration of them would.
func useUpstream(h *harness.H) {
	dir := filepath.Join(h.Dir, "engines")
	for _, name := range []string{"docker", "podman"} {
		if client, err := exec.LookPath(name); err == nil {
			write(h.T, filepath.Join(dir, name), `#!/bin/sh
for word; do
  shift
  set -- "$@" "$word"
  [ "$word" != --detach ] || set -- "$@" --dns=`+upstream+`
done
exec `+shellescape.Quote(client)+` "$@"
`, 0o755)
		}
	}
	h.Env = append(h.Env, "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestPodsResolveOutsideNames(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	useUpstream(h)
	self, err := os.Executable()
	check(t, err)
	h.Must("start", "--mount-string", self+":/name-server:ro")
	if h.SSH("ip route show default") == "" {
		t.Error("a node that is not isolated has no default route")
	}

	// Like a real one, the server is in a network that has no route back to the pods.
	h.SSH(`set -e
		ip netns add outside
		ip link add outside type veth peer name eth0 netns outside
		ip address add 10.111.0.53/30 dev outside
		ip link set outside up
		ip -n outside address add ` + upstream + `/30 dev eth0
		ip -n outside link set eth0 up
		systemd-run -p NetworkNamespacePath=/run/netns/outside -E ` + dnsAddressVariable + `=` + upstream + `:53 /name-server`)
	h.RunPod("client", "sleep 3600")
	waitForOutput(h, "client", "203.0.113.7", "nslookup", "-type=a", "outside.test")
	h.SSH("getent hosts outside.test")
}
