//go:build linux && long

package sshhost

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongDeleteOfAHostThatLacksTheProgram(t *testing.T) {
	l := newLab(t)
	m := l.newMachine()
	before := m.snapshot(t)
	old := l.With(t)
	old.Binary = harness.Released(t, "3b77749")
	old.Must(m.start()...)
	old.Must("pause")
	l.Must("delete")
	m.wantAsItWas(t, before)
}
