package sleepstate

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// FrozenPod is a pod that sleeps with the control plane.
type FrozenPod struct {
	// Name is "NAMESPACE/NAME".
	Name   string
	Reason FreezeReason
	// Exempt is the command that keeps it running.
	Exempt string
}

// FreezeReason says why a pod freezes.
type FreezeReason string

// The reasons.
const (
	Elects     FreezeReason = "it is a controller that contends for a lease"
	Reconciles FreezeReason = "it is a controller that writes the status of objects"
	Hooked     FreezeReason = "it serves only the API server"
	Scrapes    FreezeReason = "it collects metrics from what sleeps"
	Labelled   FreezeReason = "it is labelled freeze"
	InScope    FreezeReason = "the scope is all"
)

// Translated is the reason in the user's language.
func (r FreezeReason) Translated() string {
	switch r {
	case Elects:
		return i18n.T("it is a controller that contends for a lease")
	case Reconciles:
		return i18n.T("it is a controller that writes the status of objects")
	case Hooked:
		return i18n.T("it serves only the API server")
	case Scrapes:
		return i18n.T("it collects metrics from what sleeps")
	case Labelled:
		return i18n.T("it is labelled freeze")
	case InScope:
		return i18n.T("the scope is all")
	}
	return string(r)
}
