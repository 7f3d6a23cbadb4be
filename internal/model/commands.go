package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Worker is the one worker that a model's cluster may have, and ControlPlane its first node.
const (
	ControlPlane = "m01"
	Worker       = "m02"
)

// Kind is what a command does.
type Kind string

// The kinds. The addon has a volume, and an update changes its size.
const (
	EnableAddon     Kind = "addons enable"
	DisableAddon    Kind = "addons disable"
	UpdateAddon     Kind = "addons update"
	Save            Kind = "snapshot save --force"
	Restore         Kind = "snapshot restore"
	DeleteSnapshot  Kind = "snapshot delete"
	AddNode         Kind = "node add"
	DeleteNode      Kind = "node delete"
	ForceDeleteNode Kind = "node delete --force"
	Upgrade         Kind = "upgrade"
	FailingUpgrade  Kind = "upgrade with a flag that stops a component"
	Retune          Kind = "start with other flags"
	Start           Kind = "start"
	Stop            Kind = "stop"
)

// Kinds lists them all.
var Kinds = []Kind{EnableAddon, DisableAddon, UpdateAddon, Save, Restore, DeleteSnapshot, AddNode, DeleteNode, ForceDeleteNode, Upgrade, FailingUpgrade, Retune, Start, Stop}

// extra makes some kinds more likely than the rest.
var extra = []Kind{EnableAddon, EnableAddon, UpdateAddon, UpdateAddon, Save, Save, Restore, Restore, Restore, DeleteSnapshot, Upgrade}

// Cut is how a command is cut short.
type Cut string

// The cuts.
const (
	Kill      Cut = "killed"
	Interrupt Cut = "interrupted"
)

// Command is one thing that a user types.
type Command struct {
	Kind     Kind
	Snapshot string
	// Cut, if set, comes after the share At of the steps that such a command takes.
	Cut Cut
	At  float64
}

func (c Command) String() string {
	text := strings.TrimSpace(string(c.Kind) + " " + c.Snapshot)
	if c.Cut != "" {
		text += fmt.Sprintf(", %s at %.0f%%", c.Cut, 100*c.At)
	}
	return text
}

// Run does that many random commands, and then wants a start to give a whole cluster.
func (m *Model) Run(seed uint64, commands int) {
	m.T.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	var last Command
	for range commands {
		c := m.choose(random, last)
		if c.Cut, c.At = "", 0; random.IntN(5) < 2 {
			c.Cut, c.At = []Cut{Kill, Interrupt}[random.IntN(2)], random.Float64()
		}
		m.Do(c)
		last = c
	}
	m.Finish()
}

// Finish wants a start to give a whole cluster.
func (m *Model) Finish() {
	m.T.Helper()
	if !m.Do(Command{Kind: Start}) {
		m.fail("the cluster does not start")
	}
}

// choose mostly does what a user would after trouble: the same again, or a start.
func (m *Model) choose(random *rand.Rand, last Command) Command {
	switch roll := random.IntN(10); {
	case last.Cut != "" && roll < 3:
		return last
	case !m.readable && roll < 7:
		return Command{Kind: Start}
	}
	kinds := slices.Concat(Kinds, extra)
	c := Command{Kind: kinds[random.IntN(len(kinds))]}
	if (c.Kind == DeleteNode || c.Kind == ForceDeleteNode) && !m.Cluster.HasWorker() {
		c.Kind = AddNode
	}
	if needsOne := c.Kind == Restore || c.Kind == DeleteSnapshot; needsOne && len(m.snapshots) > 0 {
		c.Snapshot = m.snapshots[random.IntN(len(m.snapshots))].Name
	} else if needsOne || c.Kind == Save {
		c.Kind, c.Snapshot = Save, fmt.Sprint("saved-", random.IntN(4))
	}
	return c
}
