package profile

// Driver names what supplies a profile's machines.
type Driver string

// The drivers.
const (
	Docker Driver = "docker"
	Podman Driver = "podman"
	SSH    Driver = "ssh"
)

// Drivers lists them all.
var Drivers = []Driver{Docker, Podman, SSH}

// Abilities are all that the rest of the program knows of how drivers differ.
type Abilities struct {
	// OwnMachines says that a container engine makes, limits and removes the machines, so that all
	// on them is dozekube's. Otherwise they are the user's, each with a login, and hold other things too.
	OwnMachines bool
	// PublishPorts says that a port of the first node can be put on an address of this machine.
	PublishPorts bool
	// RouteToAPI says that this machine is sure to reach the API server without SSH.
	RouteToAPI bool
}

// Can says what the driver does. No name stands for whichever container engine answers.
func (d Driver) Can() Abilities {
	if d == SSH {
		return Abilities{}
	}
	return Abilities{OwnMachines: true, PublishPorts: true, RouteToAPI: true}
}
