package clusterfile

import (
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
)

// readValuesFiles merges an addon's valuesFiles. They are Helm's own, so they hold no references.
func (r *addonReading) readValuesFiles() (chart.Values, error) {
	merged := chart.Values{}
	for _, name := range r.entry.ValuesFiles {
		values, err := readValuesFile(filepath.Clean(r.resolve(string(name))))
		if err != nil {
			return nil, r.fail(err, "valuesFiles")
		}
		merged = merge(merged, values)
	}
	return merged, nil
}

func readValuesFile(path string) (chart.Values, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	// This parser holds the limits, and names the line of a fault.
	if _, err := textfile.ParseYAML(path, text); err != nil {
		return nil, err
	}
	values, err := chart.ParseValues(append(text, '\n'))
	if err != nil {
		return nil, textfile.At(path, 0, err)
	}
	return values, nil
}

// merge puts values over earlier ones as Helm does: maps are merged, and anything else is replaced.
func merge(earlier, later chart.Values) chart.Values {
	return earlier.With(slices.DeleteFunc(later.Edits(), func(e chart.Edit) bool {
		fields, isMap := e.Value.(map[string]any)
		_, overMap := earlier.At(e.Path).(map[string]any)
		return isMap && len(fields) == 0 && overMap
	})...)
}
