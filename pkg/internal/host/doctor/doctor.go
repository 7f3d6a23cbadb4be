// Package doctor judges whether the user's machine can run a cluster. It changes nothing.
package doctor

import (
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// Level is how much a finding matters. The values appear in `doctor -o json`.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	// Blocking is what would stop `start`.
	Blocking Level = "error"
)

// Finding is the result of one check. Fields are only ever added.
type Finding struct {
	// Check never changes and is never translated.
	Check  string
	Level  Level
	Detail string
	// Fix is for the UI to put in words.
	Fix i18n.Message `json:"-"`
}

func fine(check, detail string) Finding { return Finding{Check: check, Level: OK, Detail: detail} }

// FromError is a finding for what start would say itself.
func FromError(check string, level Level, err error) Finding {
	return Finding{Check: check, Level: level, Detail: err.Error(), Fix: fault.From(err).Advice()}
}

// Blocks reports whether any of the findings would stop `start`.
func Blocks(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Blocking })
}
