package bench

import (
	"errors"
	"html/template"
	"os"
	"strings"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// The chart has a background of its own, so that it reads on a dark page too.
var chart = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="640" viewBox="0 0 640 {{.Height}}" font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
<title>dozekube and minikube. Shorter is better.</title>
<rect width="640" height="{{.Height}}" rx="6" fill="#fff"/>
{{- range .Rows}}
<g transform="translate(16 {{.Top}})"><text font-weight="bold">{{.Name}}</text>
{{- range .Bars}}
<g transform="translate(0 {{.Top}})"><text y="12">{{.Tool}}</text><rect x="72" width="{{.Width}}" height="15" fill="{{.Colour}}"/><text x="{{.Width}}" dx="78" y="12">{{.Figure}}</text></g>
{{- end}}
</g>
{{- end}}
</svg>
`))

// writeChart draws the medians as the README shows them. Each figure has a scale of its own.
func writeChart(path string, ours, theirs versusSamples, figures ...versusFigure) error {
	const rowHeight, longest = 64, 460
	type bar struct {
		Tool, Colour, Figure string
		Top, Width           int
	}
	type row struct {
		Name string
		Top  int
		Bars []bar
	}
	var rows []row
	for i, f := range figures {
		width := func(s versusSamples) int {
			return int(longest * harness.Median(s[f]) / max(harness.Median(ours[f]), harness.Median(theirs[f])))
		}
		rows = append(rows, row{strings.ReplaceAll(f.name, "`", ""), 24 + i*rowHeight, []bar{
			{"dozekube", "#2f6fde", f.median(ours), 7, width(ours)},
			{"minikube", "#aeb6c0", f.median(theirs), 25, width(theirs)},
		}})
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(chart.Execute(file, map[string]any{"Rows": rows, "Height": 16 + len(rows)*rowHeight}), file.Close())
}
