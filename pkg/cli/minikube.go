package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const minikubeName = "minikube"

// defaultProfile is the profile that commands use when none is chosen.
func (a *app) defaultProfile() string {
	if a.calledAs == minikubeName {
		return minikubeName
	}
	return profile.DefaultName
}

// addLogFlags adds minikube's ways to ask for more output, which stand for --verbose.
func addLogFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.IntP("v", "v", 0, "")
	flags.Bool("alsologtostderr", false, "")
	flags.Bool("logtostderr", false, "")
	for _, name := range []string{"v", "alsologtostderr", "logtostderr"} {
		_ = flags.MarkHidden(name)
	}
}

// wantsLog reports whether one of the flags of addLogFlags is on.
func (a *app) wantsLog(cmd *cobra.Command) (bool, error) {
	r := &settingReader{app: a, cmd: cmd}
	level := readSetting(r, "v", parseLogLevel)
	also, only := readSwitch(r, "alsologtostderr"), readSwitch(r, "logtostderr")
	return level.Value > 0 || also.Value || only.Value, r.err
}

func parseLogLevel(text string) (int, error) {
	level, err := value.ParseInt(text)
	if err == nil && level < 0 {
		err = fault.BadValue.New("%q is negative", text)
	}
	return level, err
}
