package remote

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
)

// batchPart runs a script at once, and prints its exit code and output when the part before it in a pipeline has ended.
const batchPart = `part() { out=$(eval "$1" </dev/null 3>&-); code=$?; read -r _; printf '%s %s\0' $code "$out" >&3; }; exec 3>&1; :`

// Batch runs short scripts side by side in one command, since each command costs the node a session and two shells.
type Batch struct {
	scripts []string
	results []*Result
}

// Result is filled in when its batch has run.
type Result struct {
	// Text is the script's output, without the line breaks at its end.
	Text string
	// Err is an *ExitError with what all the scripts wrote to standard error, or the failure of the whole batch.
	Err error
}

// Add takes a script that reads no input and prints text.
func (b *Batch) Add(script string) *Result {
	result := &Result{Err: errors.New("the node gave no answer")}
	b.scripts, b.results = append(b.scripts, " | part "+Quote(script)), append(b.results, result)
	return result
}

// Run fills in the results.
func (b *Batch) Run(ctx context.Context, r Runner) {
	var stdout, stderr bytes.Buffer
	err := r.Run(ctx, Cmd{Script: batchPart + strings.Join(b.scripts, ""), Stdout: &stdout, Stderr: &stderr})
	rest := stdout.String()
	for _, result := range b.results {
		answer, after, whole := strings.Cut(rest, "\x00")
		status, text, _ := strings.Cut(answer, " ")
		switch code, _ := strconv.Atoi(status); {
		case err != nil:
			result.Err = err
		case code != 0:
			*result = Result{text, &ExitError{Code: code, Stderr: stderr.String()}}
		case whole:
			*result = Result{Text: text}
		}
		rest = after
	}
}
