package release

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
)

// lingerTime is long enough after a start for every client to have thawed.
const lingerTime = 30 * time.Second

// connections are the API server's ends of those to its clients, held past its own end.
//
// A client that thaws may write before it reads. If that is refused, its watches fail and it backs
// off. While the connection still takes what it writes, it reads a plain end, and watches again at once.
type connections []int

func holdConnections(cgroup string, port uint16) (held connections) {
	pids, _ := os.ReadFile(filepath.Join(cgroup, "cgroup.procs")) // With none held, clients only back off.
	for text := range strings.FieldsSeq(string(pids)) {
		pid, _ := strconv.Atoi(text)
		_ = traffic.EachSocketOf(pid, func(fd int, name unix.Sockaddr, listens bool) (keep bool) {
			switch name := name.(type) {
			case *unix.SockaddrInet4:
				keep = !listens && name.Port == int(port)
			case *unix.SockaddrInet6:
				keep = !listens && name.Port == int(port)
			}
			if keep {
				held = append(held, fd)
			}
			return keep
		})
	}
	return held
}

// end tells the clients that nothing more will come.
func (c connections) end() {
	for _, fd := range c {
		_ = unix.Shutdown(fd, unix.SHUT_WR) // The client may have gone.
	}
}

func (c connections) close() {
	for _, fd := range c {
		unix.Close(fd)
	}
}
