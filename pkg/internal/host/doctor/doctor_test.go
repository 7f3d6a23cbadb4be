package doctor

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

func want(t *testing.T, name string, got Finding, level Level, text string) {
	t.Helper()
	if got.Level != level || !strings.Contains(got.Detail+got.Fix.String(), text) || got.Fix.IsZero() != (level == OK) {
		t.Errorf("%s: got %+v, want %s with %q", name, got, level, text)
	}
}

func TestKernel(t *testing.T) {
	const controllers = "sys/fs/cgroup/cgroup.controllers"
	with := func(name, text string) []Finding { return Kernel(fstest.MapFS{name: {Data: []byte(text)}}) }
	want(t, "v2", with(controllers, "cpuset cpu io memory pids\n")[0], OK, "v2")
	want(t, "no memory", with(controllers, "cpuset cpu io pids\n")[0], Blocking, "cgroup_enable=memory")
	want(t, "hybrid", with("sys/fs/cgroup/unified/cgroup.procs", "")[0], OK, "v1 + v2")
	want(t, "v1", with("sys/fs/cgroup/memory/tasks", "")[0], Warning, "unified_cgroup_hierarchy")
	want(t, "few instances", with("proc/sys/fs/inotify/max_user_instances", "128\n")[1], Warning, "sudo sysctl fs.inotify.max_user_instances=1024")
	want(t, "enough", with("proc/sys/fs/inotify/max_user_instances", "1024\n")[1], OK, "1024")
}

func TestDisk(t *testing.T) {
	want(t, "full", judgeDisk("/d", 100<<20), Blocking, "100MiB")
	want(t, "tight", judgeDisk("/d", 2<<30), Warning, "2GiB")
	want(t, "roomy", judgeDisk("/d", 50<<30), OK, "/d")
	if dir := t.TempDir(); !strings.HasSuffix(Disk(filepath.Join(dir, "not", "yet")).Detail, dir) {
		t.Error("a folder that is still to be made is not judged by its parent")
	}
}

func TestProxy(t *testing.T) {
	local := &httpproxy.Config{HTTPSProxy: "http://me:secret@127.0.0.1:3128"}
	want(t, "none", Proxy(&httpproxy.Config{}, true), OK, "none")
	want(t, "only HTTP", Proxy(&httpproxy.Config{HTTPProxy: "proxy.test:80"}, true), Warning, "HTTPS_PROXY")
	want(t, "bypassed", Proxy(&httpproxy.Config{HTTPSProxy: "proxy.test:80", NoProxy: "*"}, true), Warning, "NO_PROXY")
	want(t, "loopback", Proxy(local, true), Warning, "127.0.0.1:3128")
	want(t, "loopback, from a virtual machine", Proxy(local, false), OK, "127.0.0.1:3128")
	if shown := fmt.Sprint(Proxy(local, true), Proxy(local, false)); strings.Contains(shown, "secret") {
		t.Error(shown)
	}
}

func TestSubnets(t *testing.T) {
	const table = `Iface	Destination	Gateway	Flags	RefCnt	Use	Metric	Mask	MTU	Window	IRTT
wlan0	00000000	0101A8C0	0003	0	0	600	00000000	0	0	0
tun0	00000000	00000000	0001	0	0	0	00000080	0	0	0
br-1	00C8A8C0	00000000	0001	0	0	0	00FFFFFF	0	0	0
`
	own, services := netip.MustParsePrefix("192.168.200.0/24"), netip.MustParsePrefix("10.96.0.0/12")
	want(t, "apart", Subnets(parseRoutes(table), layout.RangesOf(own), services), OK, "no overlap")
	vpn := table + "tun0\t0000640A\t00000000\t0001\t0\t0\t0\t0000FFFF\t0\t0\t0\n"
	want(t, "a VPN", Subnets(parseRoutes(vpn), layout.RangesOf(own), services), Warning, "tun0 leads to 10.100.0.0/16")
}

func TestTime(t *testing.T) {
	want(t, "in step", Clock("dev", -2*time.Second), OK, "dev")
	want(t, "behind", Clock("dev", -time.Hour), Warning, "1h0m0s")
	from := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	until := from.AddDate(2, 0, 0)
	want(t, "valid", Certificate(from, until, from.AddDate(1, 0, 0)), OK, "2032-01-01")
	want(t, "ending", Certificate(from, until, until.AddDate(0, 0, -3)), Warning, "dozekube start")
	want(t, "not begun", Certificate(from, until, from.AddDate(0, 0, -3)), Warning, "clock")
}
