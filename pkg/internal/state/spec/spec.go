// Package spec is what the user asks a cluster to be. Flags, variables, a cluster
// file and saved defaults all fill the same request, and each value remembers where it came from.
package spec

import (
	"cmp"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Source says where a value came from. A greater source wins, and a profile's
// saved value ranks between FromConfig and FromFile.
type Source int

// The sources.
const (
	FromDefault Source = iota
	FromConfig
	// FromFile is a cluster file, which gives each setting a name that says where it stands.
	FromFile
	FromMinikubeVariable
	FromVariable
	FromFlag
)

// Explicit reports whether the value was given for this run, and so overrides the profile's.
func (s Source) Explicit() bool { return s > FromConfig }

// IsForThisCluster reports whether the value cannot have been meant for the user's other profiles.
func (s Source) IsForThisCluster() bool { return s == FromFlag || s == FromFile }

// Label is how the user knows a setting, for errors.
func (s Source) Label(name string) string {
	switch s {
	case FromVariable:
		return Variable(name)
	case FromMinikubeVariable:
		return "MINIKUBE_" + variableSuffix(name)
	case FromFile:
		return name
	case FromConfig:
		return "config " + name
	}
	return "--" + name
}

// Variable names the environment variable of a flag.
func Variable(flag string) string { return "DOZEKUBE_" + variableSuffix(flag) }

func variableSuffix(flag string) string {
	return strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Given is a setting's value, and where it came from.
type Given[T any] struct {
	Value T
	// Name is left out of a request's identity, as it has a cluster file's name and line.
	Name   string `json:"-"`
	Source Source
}

// Label is how the user knows the setting, for errors.
func (g Given[T]) Label() string { return g.Source.Label(g.Name) }

// flag is the setting's label if it was given for this cluster alone, and otherwise empty.
func (g Given[T]) flag() string {
	if !g.Source.IsForThisCluster() {
		return ""
	}
	return g.Label()
}

// Login is the --ssh-* settings. What is not given is left to ssh's own configuration.
type Login struct {
	Address, User, Key Given[string]
	Port               Given[int]
}

// Over corrects a saved login, which only a flag or a variable overrides.
func (l Login) Over(saved profile.Login) profile.Login {
	least := FromConfig
	if saved.Address != "" {
		least = FromConfig + 1
	}
	override(&saved.Address, l.Address, least)
	override(&saved.Port, l.Port, least)
	override(&saved.User, l.User, least)
	override(&saved.Key, l.Key, least)
	return saved
}

func override[T any](field *T, given Given[T], least Source) {
	if given.Source >= least {
		*field = given.Value
	}
}

// CheckFits refuses a flag that the driver would have to ignore. A variable or
// a saved default may be meant for the user's other profiles, so it passes.
func (l Login) CheckFits(driver profile.Driver) error {
	if flag := cmp.Or(l.Address.flag(), l.Port.flag(), l.User.flag(), l.Key.flag()); flag != "" && driver.Can().OwnMachines {
		return fault.Usage.New("%s is only for the ssh driver", flag)
	}
	return nil
}

// NoHost is the error for an SSH node with no address.
func NoHost() error {
	return fault.Usage.New("the ssh driver needs a host").Next("Name it with --ssh-ip-address.")
}
