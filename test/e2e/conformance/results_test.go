//go:build linux && long

package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/atomicwriter"
)

// The states of an outcome. A test is skipped when it finds that it cannot run on this cluster.
const passed, failed, skipped = "passed", "failed", "skipped"

// outcome is how a test's last try ended.
type outcome struct {
	State string
	// Reason is the first line of the test's own message, and Log the file with its output.
	Reason, Log string `json:",omitempty"`
	// Failures counts its failed tries, so that a later pass does not hide them.
	Failures int `json:",omitempty"`
}

// results are the outcomes by test name, kept in a file between runs. Each build has its own, since
// a change that cures one test can break another that had passed.
type results struct {
	t        *testing.T
	path     string
	outcomes map[string]outcome
}

func openResults(t *testing.T, dir, build string) *results {
	r := &results{t, filepath.Join(dir, "results-"+build+".json"), map[string]outcome{}}
	data, err := os.ReadFile(r.path)
	if err == nil {
		err = json.Unmarshal(data, &r.outcomes)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s: %v. Remove it to start again.", r.path, err)
	}
	return r
}

func (r *results) record(outcomes map[string]outcome) {
	for name, o := range outcomes {
		o.Failures = r.outcomes[name].Failures
		if o.State == failed {
			o.Failures++
			fmt.Printf("FAILED %s\n  %s\n", name, o.Reason)
		}
		r.outcomes[name] = o
	}
	data, err := json.MarshalIndent(r.outcomes, "", "  ")
	check(r.t, err)
	check(r.t, atomicwriter.WriteFile(r.path, data, 0o644))
}

func (r *results) notPassed(tests []string) []string {
	return slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return r.outcomes[name].State == passed })
}

// summary counts the tests by state, and lists by reason those that did not pass at their first try.
func (r *results) summary(tests []string) string {
	count, groups := map[string]int{}, map[string][]string{}
	for _, name := range tests {
		o := r.outcomes[name]
		count[o.State]++
		var heading string
		switch {
		case o.State == failed:
			heading = fmt.Sprintf("Failed (%s): %s", o.Log, o.Reason)
		case o.State == skipped:
			heading = "Could not run here: " + o.Reason
		case o.Failures > 0:
			heading = "Passed after a failed try:"
		default:
			continue
		}
		groups[heading] = append(groups[heading], name)
	}
	var text strings.Builder
	for _, heading := range slices.Sorted(maps.Keys(groups)) {
		fmt.Fprintf(&text, "\n%s\n  %s\n", heading, strings.Join(groups[heading], "\n  "))
	}
	fmt.Fprintf(&text, "\nOf %d tests, %d passed, %d failed, %d could not run here and %d have not been run. See %s\n",
		len(tests), count[passed], count[failed], count[skipped], count[""], r.path)
	return text.String()
}

func TestLongAPassHoldsForItsOwnBuildOnly(t *testing.T) {
	dir, tests := t.TempDir(), []string{"a", "b"}
	openResults(t, dir, "first").record(map[string]outcome{"a": {State: passed}})
	for build, want := range map[string][]string{"first": {"b"}, "second": {"a", "b"}} {
		if left := openResults(t, dir, build).notPassed(tests); !slices.Equal(left, want) {
			t.Errorf("the %s build has %q left, want %q", build, left, want)
		}
	}
}
