// Package fault gives every failure a stable ID, an exit code and a next step.
package fault

import (
	"errors"
	"slices"
	"syscall"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// Exit codes. Scripts depend on them.
const (
	ExitGeneral      = 1
	ExitAddon        = 10
	ExitRefused      = 11
	ExitUsage        = 14
	ExitDamaged      = 38
	ExitDownload     = 40
	ExitDriver       = 50
	ExitNoEngine     = 69
	ExitNode         = 80
	ExitNoProfile    = 85
	ExitControlPlane = 100
)

// Kind is a class of failure. Kinds are package-level variables in this
// package's kinds*.go files, from which the manual's error list is generated.
type Kind struct {
	// ID never changes once released, and is never translated.
	ID   string
	Exit int
	// Advice is the next step for errors that name none of their own.
	Advice string
}

// Error is a failure that is ready to be shown.
type Error struct {
	Kind    Kind
	message string
	next    i18n.Message
	cause   error
}

// New returns an error of this kind. The format is translated, so it must be a literal.
func (k Kind) New(format string, args ...any) *Error {
	return &Error{Kind: k, message: i18n.T(format, args...)}
}

// Wrap is New with a cause, whose text follows the message after a colon. A
// cause that has a kind keeps it and its next step, since it was made closer to
// the trouble. Of several causes that differ in kind, none speaks for the others.
func (k Kind) Wrap(cause error, format string, args ...any) *Error {
	e := &Error{Kind: k, message: i18n.T(format, args...), cause: cause}
	causes := slices.DeleteFunc(outermost(cause), func(inner *Error) bool { return inner.Kind == Unexpected })
	if len(causes) > 0 && !slices.ContainsFunc(causes, func(inner *Error) bool { return inner.Kind != causes[0].Kind }) {
		e.Kind, e.next = causes[0].Kind, causes[0].next
	}
	return e
}

// WithKind forces the kind, for the cases where the outer operation decides the exit code.
func (e *Error) WithKind(k Kind) *Error {
	e.Kind = k
	return e
}

// Next sets the next step, as a full sentence. The format is translated.
func (e *Error) Next(format string, args ...any) *Error {
	e.next = i18n.M(format, args...)
	return e
}

// Advice is what the user should do about the error. Pass it on as it is, so
// that the UI can aim its commands at the profile.
func (e *Error) Advice() i18n.Message {
	if e.HasOwnAdvice() {
		return e.next
	} else if errors.Is(e, syscall.ENOSPC) {
		return i18n.M("Free some space and run the command again. This works even on a full disk: dozekube snapshot delete NAME")
	}
	return i18n.Marked(e.Kind.Advice)
}

// HasOwnAdvice is false if the advice is only that of the error's kind.
func (e *Error) HasOwnAdvice() bool { return !e.next.IsZero() }

// NextStep is the advice as plain text.
func (e *Error) NextStep() string { return e.Advice().String() }

func (e *Error) Error() string {
	if e.cause == nil {
		return e.message
	}
	return e.message + ": " + e.cause.Error()
}

func (e *Error) Unwrap() error { return e.cause }

// From finds the *Error in err's chain, or classes err as Unexpected.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Kind: Unexpected, message: err.Error()}
}

// Is reports whether err is a failure of kind k, or wraps or joins one.
// An error with no kind at all is Unexpected.
func Is(err error, k Kind) bool {
	found := outermost(err)
	if len(found) == 0 {
		return err != nil && k == Unexpected
	}
	for i := 0; i < len(found); i++ {
		if found[i].Kind == k {
			return true
		}
		found = append(found, outermost(found[i].cause)...)
	}
	return false
}

// outermost returns the first *Error on each branch of err's tree.
func outermost(err error) (found []*Error) {
	switch err := err.(type) { //nolint:errorlint // This walks the tree itself.
	case *Error:
		return []*Error{err}
	case interface{ Unwrap() error }:
		return outermost(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, branch := range err.Unwrap() {
			found = append(found, outermost(branch)...)
		}
	}
	return found
}
