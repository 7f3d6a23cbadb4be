//go:build linux

package guest

import (
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"
)

func TestRegistriesFilesOutlastTheContainer(t *testing.T) {
	const folder, file = "/etc/containerd", "/etc/containerd/certs.d/a/hosts.toml=1"
	f := machinetest.Container(t, file)
	f.Must(Down(f.Machine))
	f.Must(f.Remove(folder))
	f.Must(Up(f.Machine, ""))
	f.Want(machinesOwn, machinesOwn+file)
	f.Want(folder, folder+">"+machinesOwn+folder)

	f = machinetest.Container(t, file)
	f.Mount(folder + "/certs.d")
	f.Must(Up(f.Machine, ""))
	f.Want(machinesOwn)
	f.Want(folder, file)

	f = machinetest.Container(t, file, folder+"/mine/ca.crt=2")
	f.Mount(folder + "/mine")
	f.Must(Up(f.Machine, ""))
	f.Want(machinesOwn, machinesOwn+file)
	if f.Want(folder, folder+"/mine/ca.crt=2"); !machine.HasPoint(f.Table, folder) || !machine.HasPoint(f.Table, machinesOwn+folder+"/mine") {
		t.Errorf("the mounts are %v", f.Table)
	}
}
