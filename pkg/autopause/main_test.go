//go:build linux

package autopause

import (
	"strings"
	"testing"
)

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--interval=0s":                   "greater than zero",
		"--interval=-1m":                  "greater than zero",
		"--interval=5":                    "-interval",
		"--container-runtime=docker":      "must be containerd",
		"--scope=pods":                    "control-plane, controllers or all",
		"--idle-watches=no":               "hold or ignore",
		"--member=a":                      "NAME=IP",
		"--node=b --member=a=10.0.0.1":    "exactly one --member",
		"--interval=1m":                   "exactly one --member",
		"--interval=1m status":            "unexpected argument",
		"hold --everything":               "unknown command",
		"--interval=9999999999999999999h": "-interval",
	} {
		var stdout, stderr strings.Builder
		if code := Main(strings.Fields(args), nil, &stdout, &stderr); code != exitUsage || !strings.Contains(stderr.String(), want) || stdout.Len() > 0 {
			t.Errorf("%s: exit %d with %q, want %d with %q", args, code, stderr.String(), exitUsage, want)
		}
	}
}
