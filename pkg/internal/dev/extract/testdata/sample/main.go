package main

import (
	"errors"
	"log/slog"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

var (
	marked = i18n.Mark("marked, 100% of it")
	early  = i18n.T("too early")
)

func complain(line int, format string, args ...any) error { return fault.BadFile.New(format, args...) }

func main() {
	u := ui.Discard()
	u.Step("step %s", time.Second).Update("update %[2]d %[1]s", "a", 1)
	_ = fault.Usage.Wrap(nil, "%s", "no words").Next("next")
	_ = complain(1, "through a "+"function")
	say := func(format string, args ...any) { u.Warn(format, args...) }
	say("through a closure")
	slog.Info("not ours")
	_ = errors.New("not ours either")

	u.Info(marked)
	u.Info("few %s %s", "a")
	u.Info("many %s", "a", "b")
	u.Info("type %s", 1)
	u.Info("wrap %w", errors.ErrUnsupported)
	_ = u.Success
	_ = early
	system()
}
