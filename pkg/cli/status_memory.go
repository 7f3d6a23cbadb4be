package cli

import (
	"fmt"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// memoryText is empty for a node program that does not measure its memory.
func memoryText(s sleepstate.Status) string {
	inUse := fmt.Sprintf("%d MiB", s.MemoryBytes>>20)
	switch {
	case s.MemoryBytes == 0:
		return ""
	case s.MemoryReleased:
		return i18n.T("%s, the rest given back", inUse)
	case s.MemoryKeptBy != "":
		return i18n.T("%s, not given back: %s", inUse, s.MemoryKeptBy)
	}
	return inUse
}
