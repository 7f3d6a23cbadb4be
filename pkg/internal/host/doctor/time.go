package doctor

import (
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// Clock compares a node's time with this machine's.
func Clock(node string, ahead time.Duration) Finding {
	// Tokens and leases allow for about a minute.
	if ahead.Abs() > 30*time.Second {
		return Finding{"clock", Warning, i18n.T("the clock of node %s is off by %s", node, ahead.Round(time.Second)),
			i18n.M("Set the clock of its machine. A virtual machine's often falls behind while the laptop sleeps, and a restart sets it.")}
	}
	return fine("clock", node)
}

// Certificate checks that a certificate is valid now, and will be for a while.
func Certificate(from, until, now time.Time) Finding {
	const check, soon = "certificates", 30 * 24 * time.Hour
	finding := fine(check, i18n.T("valid from %s until %s", from.Format(time.DateOnly), until.Format(time.DateOnly)))
	switch {
	case now.Before(from):
		finding.Level, finding.Fix = Warning, i18n.M("Check this machine's clock.")
	case until.Sub(now) < soon:
		finding.Level, finding.Fix = Warning, i18n.M("Renew them with: dozekube start")
	}
	return finding
}
