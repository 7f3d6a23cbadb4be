package addon

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"text/template"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// Limits on one rendering of an addon, over all of its templates.
const (
	// maxWorkMiB bounds the text that functions return, any of which a variable may keep.
	maxWorkMiB = 256
	// maxOutputMiB bounds what the templates write.
	maxOutputMiB = 64
	renderTime   = 10 * time.Second
)

// budget is what a rendering has used. A template that ran out of time may still be adding to it.
type budget struct {
	work, output, elapsed atomic.Int64
}

func (b *budget) timeLeft() time.Duration { return renderTime - time.Duration(b.elapsed.Load()) }

// afford fails if a function may not make this many bytes.
func (b *budget) afford(size int64) error {
	if b.work.Load()+size > maxWorkMiB<<20 || b.timeLeft() <= 0 {
		return errors.New(i18n.T("the templates compute more than %d MiB of text", maxWorkMiB))
	}
	return nil
}

// limit makes each function draw on the budget, and so do those that text/template has built in.
func (b *budget) limit(all template.FuncMap) template.FuncMap {
	all["print"], all["printf"], all["println"] = fmt.Sprint, fmt.Sprintf, fmt.Sprintln
	all["html"], all["js"], all["urlquery"] = template.HTMLEscaper, template.JSEscaper, template.URLQueryEscaper
	for name, function := range all {
		f := reflect.ValueOf(function)
		call := f.Call
		if f.Type().IsVariadic() {
			call = f.CallSlice
		}
		all[name] = reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
			// text/template turns the panic of a function into its error.
			if err := b.afford(expectedSize(name, args)); err != nil {
				panic(err)
			}
			results := call(args)
			b.work.Add(sizeOf(results[0]))
			if results[0].Kind() == reflect.String && results[0].Len() > maxBytes {
				panic(errors.New(i18n.T("the result is larger than %d MiB", maxMiB)))
			}
			return results
		}).Interface()
	}
	return all
}

// expectedSize is the most that a call can return, within a small factor, so that it is refused before it allocates.
func expectedSize(function string, args []reflect.Value) (size int64) {
	for _, arg := range args {
		size += sizeOf(arg)
	}
	switch function {
	case "replace":
		size += int64(strings.Count(args[2].String(), args[0].String())) * sizeOf(args[1])
	case "split":
		size += int64(strings.Count(args[1].String(), args[0].String())) * itemSize
	case "join":
		if list := args[1].Elem(); list.Kind() == reflect.Slice {
			size += int64(list.Len()) * sizeOf(args[0])
		}
	case "printf":
		size += formatGrowth(args[0].String(), sizeOf(args[1]), args[1])
	}
	return size
}

// formatGrowth is what widths, and arguments that are used twice, add to a format's result.
func formatGrowth(format string, argsSize int64, args reflect.Value) (growth int64) {
	const widest = 10_000_000 // fmt takes no more.
	// A width pads each item of a list.
	items := int64(1)
	for i := range args.Len() {
		if list := args.Index(i).Elem(); list.Kind() == reflect.Slice || list.Kind() == reflect.Map {
			items = max(items, int64(list.Len()))
		}
	}
	inVerb, width := false, int64(0)
	for _, c := range []byte(format) {
		switch {
		case !inVerb:
			inVerb = c == '%'
		case c >= '0' && c <= '9':
			width = min(width*10+int64(c-'0'), widest)
		case c == '*':
			growth += widest / 10 * items
		case c == '[':
			growth += argsSize
		default:
			growth, width, inVerb = growth+width*items, 0, strings.IndexByte("+-# .]", c) >= 0
		}
		if growth > maxWorkMiB<<20 {
			break
		}
	}
	return growth
}

// itemSize is what an item of a list takes besides its text.
const itemSize = 16

func sizeOf(v reflect.Value) (size int64) {
	switch v.Kind() {
	case reflect.String:
		return int64(v.Len())
	case reflect.Interface:
		return sizeOf(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			size += itemSize + sizeOf(v.Index(i))
		}
	case reflect.Map:
		for _, item := range v.Seq2() {
			size += itemSize + sizeOf(item)
		}
	case reflect.Pointer:
		if sc, ok := v.Interface().(*scope); ok {
			return sizeOf(reflect.ValueOf(sc.Values))
		}
	}
	return size
}
