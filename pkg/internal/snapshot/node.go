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
}

// Node puts the tools on a machine that lacks them.
func (s *Store) Node(ctx context.Context, conn remote.Runner, arch, id string) (*Node, error) {
	parts := s.parts
	parts.Arch = arch
	restic, err := bundle.NodeRestic(ctx, parts)
	if err != nil {
		return nil, err
	}
	if err = program.Supply(ctx, conn, parts); err == nil {
		_, err = fileset.Sync(ctx, conn, fileset.Set{Name: "snapshot", Files: []fileset.File{tool("restic", restic)}})
	}
	return &Node{store: s, conn: conn, id: id}, err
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

// Holds reports whether the node has all the files of this restore, staged or in place.
func (n *Node) Holds(ctx context.Context, restore string) (bool, error) {
	var held string
	err := n.run(ctx, nil, &held, "holds")
	return held == restore, err
}

// Stage puts a snapshot's files beside those in use, or frees all that it has staged. Seal completes it.
func (n *Node) Stage(ctx context.Context, data NodeData) error {
	stage := func(step string) error {
		if err := n.store.serve(ctx, n.conn, command(step, string(Images), data.Images.ID), nil); err != nil {
			return err
		}
		return n.store.serve(ctx, n.conn, command(step, string(Data), data.Data.ID), nil)
	}
	// A copy of the present files saves fetching most of them, but restic cannot turn every kind of file into every other.
	err := stage("stage")
	if exit, ok := errors.AsType[*remote.ExitError](err); ok && exit.Code == layout.ExitTryUnseeded {
		err = stage("stage-unseeded")
	}
	return explain(err)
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

// Swap ends all that the node runs and puts the staged files in use. It can be run again
// from any point. A node that had been set up must then be stopped, to lose what its pods left behind.
func (n *Node) Swap(ctx context.Context) (mustStop bool, err error) {
	err = n.run(ctx, nil, &mustStop, "swap")
	return mustStop, err
}
