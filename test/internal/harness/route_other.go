//go:build !linux

package harness

// CutRoute has nothing to do: here the engine is in a virtual machine.
func (h *H) CutRoute() {}
