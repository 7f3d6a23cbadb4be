package fileset

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"

	"github.com/dozekube/dozekube/pkg/internal/remote"
)

// Change is a file that Sync would write or remove.
type Change struct {
	Path string
	// Old is nil for a new file, and New is nil for one that goes. For a secret
	// or a Source file they hold a short description in place of the content.
	Old, New []byte
}

// Plan is a dry run of Sync's changes to files.
func Plan(ctx context.Context, r remote.Runner, set Set) ([]Change, error) {
	return onNode.plan(ctx, r, set)
}

func (pl places) plan(ctx context.Context, r remote.Runner, set Set) ([]Change, error) {
	w, err := pl.survey(ctx, r, set)
	if err != nil {
		return nil, err
	}
	var changes []Change
	var toRead []int
	var read script
	add := func(file string, exists bool, content []byte) {
		change := Change{Path: file, New: content}
		was, will := w.before.files[file].kind, w.after.files[file].kind
		switch {
		case !exists:
		case was == secretFile || will == secretFile:
			change.Old = []byte("(secret)\n")
		case was == stampedFile || will == stampedFile:
			change.Old = fmt.Appendf(nil, "(sha256 %s)\n", w.found.digests[file])
		default:
			toRead = append(toRead, len(changes))
			read.each("base64 2>/dev/null", []string{file}, "; echo '#'")
		}
		changes = append(changes, change)
	}
	for _, f := range w.write {
		content := append([]byte{}, f.Data...)
		if f.Secret {
			content = []byte("(new secret)\n")
		} else if f.Source != "" {
			content = fmt.Appendf(nil, "(sha256 %s)\n", f.Digest)
		}
		add(f.Path, w.found.stats[f.Path].regular, content)
	}
	for _, file := range w.remove {
		add(file, true, nil)
	}
	if len(toRead) == 0 {
		return changes, nil
	}
	out, err := remote.Output(ctx, r, read.String())
	if err != nil {
		return nil, err
	}
	for _, i := range toRead {
		var encoded []byte
		encoded, out, _ = bytes.Cut(out, []byte("#"))
		if changes[i].Old, err = base64.StdEncoding.DecodeString(string(encoded)); err != nil {
			return nil, err
		}
	}
	return changes, nil
}
