package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// Layer is one of the two parts of a node's files.
type Layer string

// The layers, in the order in which they are frozen.
const (
	Images Layer = "images"
	Data   Layer = "data"
)

// Node is a machine with the tools for snapshots on it. Package onnode/layers does the work there.
type Node struct {
	store *Store
	conn  remote.Runner
	// id tells the node from all others that use the store.
	id string
	// mounts are the points of the folders that the user shares with it.
	mounts []string
}

// Node puts the tools on a machine that lacks them.
func (s *Store) Node(ctx context.Context, conn remote.Runner, arch, id string, mounts []string) (*Node, error) {
	parts := s.parts
	parts.Arch = arch
	restic, err := bundle.NodeRestic(ctx, parts)
	if err != nil {
		return nil, err
	}
	if err = program.Supply(ctx, conn, parts); err == nil {
		_, err = fileset.Sync(ctx, conn, fileset.Set{Name: "snapshot", Files: []fileset.File{tool("restic", restic)}})
	}
	return &Node{store: s, conn: conn, id: id, mounts: mounts}, err
}

func tool(name string, part bundle.Part) fileset.File {
	return fileset.File{Path: layout.SnapshotTools + "/" + name, Mode: part.Mode, Source: part.Source, Digest: part.Digest}
}

func command(args ...string) string { return program.Command(append([]string{"snapshot"}, args...)...) }

// run does a step on the node. Its answer, if it has one, is JSON.
func (n *Node) run(ctx context.Context, stdin io.Reader, answer any, args ...string) error {
	var out bytes.Buffer
	if err := n.conn.Run(ctx, remote.Cmd{Script: command(args...), Stdin: stdin, Stdout: &out}); err != nil || answer == nil {
		return explain(err)
	}
	return json.Unmarshal(out.Bytes(), answer)
}

func explain(err error) error {
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		return failedOnNode(exit.Error())
	}
	return err
}

var diskFull = regexp.MustCompile(`(?i).*(no space left|quota exceeded).*`)

// failedOnNode blames the disk only if it is full.
func failedOnNode(said string) error {
	if line := diskFull.FindString(said); line != "" {
		return fault.SnapshotFailed.New("%s", line).Next("The node's disk is full. Free some of it, and run the command again.")
	}
	said = strings.TrimSuffix(strings.TrimSpace(said), "\nexit status 1") // restic has said why.
	return fault.SnapshotFailed.New("%s", lastLines(said)).Next("Correct the cause, and run the command again.")
}

// Halt stops all that a node runs. It comes in time for one that has just booted, and may lack the tools.
func Halt(ctx context.Context, conn remote.Runner) error {
	const withoutTools = "cd " + layout.UnitDir + "/" + layout.Target + ".wants 2>/dev/null || exit 0\n" +
		"systemctl stop " + layout.Target + " kubepods.slice * || [ $? = 5 ]"
	return explain(conn.Run(ctx, remote.Cmd{Script: program.IfInstalled("halt") + withoutTools}))
}

// FindVolumes comes between the freeze of Data and its Save. It tells each of a cluster's nodes, of which the
// first is the control plane, what host paths the volumes use. It returns those that the snapshot leaves out.
func FindVolumes(ctx context.Context, nodes []*Node) (leftOut []string, err error) {
	used := json.RawMessage("[]")
	if err := nodes[0].run(ctx, nil, &used, "list-volumes"); fault.Is(err, fault.SnapshotFailed) {
		// A damaged database is a reason to restore, so it must not prevent the undo point.
		nodes[0].store.parts.UI.Warn("cannot tell which host paths the volumes use: %s", err)
	} else if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		var paths []string
		if err := n.run(ctx, bytes.NewReader(used), &paths, "note-volumes"); err != nil {
			return nil, err
		}
		leftOut = append(leftOut, paths...)
	}
	slices.Sort(leftOut)
	return slices.Compact(leftOut), nil
}

// Preload stores the node's files while they change, so that Save has little left to read.
func (n *Node) Preload(ctx context.Context) error {
	for _, layer := range []Layer{Images, Data} {
		if _, err := n.backUp(ctx, "preload", layer); err != nil {
			return err
		}
	}
	return nil
}

// NeedsPreload reports whether so much has changed since the node's last snapshot that to store it would keep the cluster down for long.
func (n *Node) NeedsPreload(ctx context.Context) bool {
	const much = 64 << 20
	var unsaved int64
	return n.run(ctx, nil, &unsaved, "unsaved") != nil || unsaved > much
}

// Save stores a layer that is frozen.
func (n *Node) Save(ctx context.Context, layer Layer) (Tree, error) {
	return n.backUp(ctx, "save", layer)
}

func (n *Node) backUp(ctx context.Context, verb string, layer Layer) (tree Tree, err error) {
	var out bytes.Buffer
	err = n.store.serve(ctx, n.conn, command(verb, string(layer), n.id), &out)
	var problems []string
	for line := range strings.Lines(out.String()) {
		var report struct {
			ID      string `json:"snapshot_id"`
			Bytes   int64  `json:"total_bytes_processed"`
			Message string
			Error   struct{ Message string }
		}
		if json.Unmarshal([]byte(line), &report) != nil {
			problems = append(problems, strings.TrimSpace(line))
		} else if report.ID != "" {
			tree = Tree{report.ID, report.Bytes}
		} else {
			problems = append(problems, report.Message+report.Error.Message)
		}
	}
	if _, exited := errors.AsType[*remote.ExitError](err); exited && problems != nil || err == nil && !digestPattern.MatchString(tree.ID) {
		return Tree{}, failedOnNode(strings.Join(problems, "\n"))
	}
	return tree, explain(err)
}

// Freezer holds a node's processes still. The node thaws them by itself if this program dies.
type Freezer struct {
	orders  *io.PipeWriter
	answers *bufio.Reader
	ended   chan error
}

// Freezer freezes nothing yet. Thaw must follow.
func (n *Node) Freezer(ctx context.Context) *Freezer {
	stdin, orders := io.Pipe()
	answers, stdout := io.Pipe()
	f := &Freezer{orders: orders, answers: bufio.NewReader(answers), ended: make(chan error, 1)}
	go func() {
		defer context.AfterFunc(ctx, func() { answers.CloseWithError(ctx.Err()) })()
		err := explain(n.conn.Run(ctx, remote.Cmd{Script: command("freeze"), Stdin: stdin, Stdout: stdout}))
		stdout.CloseWithError(err)
		stdin.CloseWithError(err)
		f.ended <- err
	}()
	return f
}

// Freeze adds what writes to a layer to what is frozen.
func (f *Freezer) Freeze(layer Layer) error {
	_, err := fmt.Fprintln(f.orders, layer)
	if err == nil {
		_, err = f.answers.ReadString('\n')
	}
	return err
}

// Thaw leaves the node as it was, awake or asleep. It fails if anything else has thawed it meanwhile.
func (f *Freezer) Thaw() error {
	_ = f.orders.Close()
	return <-f.ended
}

// Begin reports whether the node has all the files of this restore, staged or in place. If not, it frees what is staged.
func (n *Node) Begin(ctx context.Context, restore string) (holds bool, err error) {
	err = n.run(ctx, nil, &holds, "begin", restore)
	return holds, err
}

// Stage puts the files of a layer that differ from the node's beside those in use. Seal completes it.
func (n *Node) Stage(ctx context.Context, layer Layer, tree Tree) error {
	if err := n.withStore(ctx, "list", string(layer), tree.ID); err != nil {
		return err
	}
	return n.withStore(ctx, "stage", string(layer))
}

func (n *Node) withStore(ctx context.Context, args ...string) error {
	return explain(n.store.serve(ctx, n.conn, command(args...), nil))
}

// RenewEtcd makes the staged database one that no client has seen. etcd is the
// snapshot's version of the program. foreign says that it is another cluster's.
func (n *Node) RenewEtcd(ctx context.Context, etcd bundle.Part, foreign bool) error {
	if _, err := fileset.Sync(ctx, n.conn, fileset.Set{Name: "snapshot-etcd", Files: []fileset.File{tool("etcd", etcd)}}); err != nil {
		return err
	}
	// The clock is ahead of every revision so far, those of earlier restores too: etcd makes far fewer than one a microsecond.
	return n.run(ctx, nil, nil, "renew-etcd", fmt.Sprint(time.Now().UnixMicro()), fmt.Sprint(foreign))
}

// Seal marks what is staged as all that this restore needs.
func (n *Node) Seal(ctx context.Context, restore string) error {
	return n.run(ctx, nil, nil, "seal", restore)
}

// Discard removes what is staged on a node.
func Discard(ctx context.Context, conn remote.Runner) error {
	return conn.Run(ctx, remote.Cmd{Script: program.IfInstalled("snapshot", "discard")})
}

// Halt ends all that the node runs. Nothing starts again, even at a boot, until the node is converged.
func (n *Node) Halt(ctx context.Context) error { return n.run(ctx, nil, nil, "halt") }

// Reset takes from a halted node the mounts, the network and the runtime files of its pods.
func (n *Node) Reset(ctx context.Context) error {
	return n.run(ctx, nil, nil, append([]string{"reset"}, n.mounts...)...)
}

// TopUp stages the files of a layer that have changed on a halted node since Stage.
func (n *Node) TopUp(ctx context.Context, layer Layer) error {
	return n.withStore(ctx, "top-up", string(layer))
}

// KeepImages adds a halted node's images to those that are staged. They are imported before its kubelet starts.
func (n *Node) KeepImages(ctx context.Context) error { return n.run(ctx, nil, nil, "keep-images") }

// Swap puts the staged files in use, after Halt, Reset and TopUp. It can be run again from any point.
// If the machine must then be stopped, to lose what its pods have left behind, it says why.
func (n *Node) Swap(ctx context.Context) (mustStop string, err error) {
	err = n.run(ctx, nil, &mustStop, append([]string{"swap"}, n.mounts...)...)
	return mustStop, err
}

// CheckKeptImages fails if a node that runs has yet to import those of KeepImages.
func CheckKeptImages(ctx context.Context, conn remote.Runner) error {
	const unit = "dozekube-images.service"
	return conn.Run(ctx, remote.Cmd{Script: "[ ! -e " + layout.KeptImages + " ] || systemctl start " + unit + " 2>/dev/null || " +
		"{ journalctl -q -o cat -n 2 _SYSTEMD_UNIT=" + unit + " >&2; exit 1; }"})
}
