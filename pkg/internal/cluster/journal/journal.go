// Package journal stores the one change to a cluster that has begun and is not over: a trial of
// settings, an upgrade or a restore. It lies beside the profile, which holds only what the user wants.
package journal

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Phase is how far the change has got.
type Phase string

// The phases. A restore goes through the last four in order.
const (
	// Closed is the phase of a cluster with no such change.
	Closed Phase = ""
	// Trying lasts until every component has run with the profile's tuning, ports and mounts.
	Trying Phase = "trying"
	// Upgrading lasts from the undo point until the last version runs. The profile has the version that it has got to.
	Upgrading Phase = "upgrading"
	// Staging puts the snapshot's files that differ beside those in use, while the cluster runs on.
	Staging Phase = "staging"
	// Halting ends all that writes, saves the undo point, stages what has changed meanwhile, and saves
	// the restored profile. It is the last that can be given up.
	Halting Phase = "halting"
	// Swapping puts the staged files in use. Nothing runs meanwhile, even after a reboot.
	Swapping Phase = "swapping"
	// Starting lasts until Kubernetes has run on the restored files.
	Starting Phase = "starting"
)

// Journal is the content of a profile's journal.json, which exists only while it is open.
type Journal struct {
	Phase Phase
	// UndoPoint names the snapshot of the state from before. A trial and a copy have none.
	UndoPoint string `json:",omitempty"`
	// Fallback is the tuning that last worked, while the profile's is on trial.
	Fallback *profile.Tuning `json:",omitempty"`
	// Sharing is the ports and mounts that last worked, while the profile's are on trial.
	Sharing *profile.Sharing `json:",omitempty"`
	Upgrade Upgrade          `json:",omitzero"`
	Restore Restore          `json:",omitzero"`
	// Earlier is the journal that holds again if a restore is given up.
	Earlier *Journal `json:",omitempty"`
}

// Upgrade is where an upgrade is to end.
type Upgrade struct {
	To string
	// Tuning comes with the last version, as it may suit only that one. The others run with Before.
	Tuning profile.Tuning `json:",omitzero"`
	Before profile.Tuning `json:",omitzero"`
}

// Restore is what a restore needs besides its snapshot, which the store holds for it.
type Restore struct {
	// ID is random. It marks the files that the nodes hold for this restore.
	ID string
	// Asked is the snapshot as the user named it.
	Asked string `json:",omitempty"`
	// Again says that the same restore was cut short before, and that UndoPoint is from that time.
	Again bool `json:",omitempty"`
	// Foreign says that the snapshot is of a cluster with other credentials.
	Foreign bool `json:",omitempty"`
	// KeepImages says that the images which the nodes have at the halt stay, under their names.
	KeepImages bool `json:",omitempty"`
	// Added are the nodes that only the snapshot has, and Surplus those that it lacks.
	Added   []profile.Node `json:",omitempty"`
	Surplus []profile.Node `json:",omitempty"`
}

func path(dirs home.Dirs, name string) string {
	return filepath.Join(dirs.Profile(name), "journal.json")
}

// Load reads the journal of a profile that exists.
func Load(dirs home.Dirs, p *profile.Profile) (j Journal, err error) {
	file := path(dirs, p.Name)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return fromProfile(dirs, p), nil
	} else if err != nil {
		return j, fault.LocalFile.Wrap(err, "cannot read %s", file)
	}
	if err = json.Unmarshal(data, &j); err == nil && !slices.Contains([]Phase{Trying, Upgrading, Staging, Halting, Swapping, Starting}, j.Phase) {
		err = fault.DamagedProfile.New("%s is missing or not valid", "Phase")
	}
	if err != nil {
		return j, fault.DamagedProfile.Wrap(err, "%s is damaged", file).Next("Remove the file. If the cluster then does not start, restore a snapshot.")
	}
	return j, nil
}

// Save stores the journal in one step. The caller holds the profile's lock.
func (j Journal) Save(dirs home.Dirs, name string) (err error) {
	file := path(dirs, name)
	if j.Phase != Closed {
		var data []byte
		if data, err = json.MarshalIndent(j, "", "  "); err == nil {
			err = safefile.WritePrivate(file, data)
		}
	} else if err = os.Remove(file); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", file)
	}
	return nil
}

// RefuseIfHalted fails while a restore keeps the cluster from running.
func (j Journal) RefuseIfHalted(name string) error {
	if j.Phase == Halting || j.Phase == Swapping {
		return fault.NotRunning.New("a restore of cluster %s is not finished", name).Next("Bring the cluster back with: dozekube start")
	}
	return nil
}

// RefuseToReplace fails for the snapshot that leads back from an open change.
func (j Journal) RefuseToReplace(snapshot string) error {
	if j.UndoPoint == snapshot || j.Earlier != nil && j.Earlier.UndoPoint == snapshot {
		return fault.BadValue.New("snapshot %s is the way back from a restore or an upgrade that is not finished", snapshot).
			Next("Choose another name, or first run: dozekube start")
	}
	return nil
}
