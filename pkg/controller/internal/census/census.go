// Package census counts objects, so that `dozekube status` can tell of them without calling the API.
package census

import (
	"context"
	"flag"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

type object struct{ Metadata kubeapi.Meta }

func (o object) Meta() kubeapi.Meta { return o.Metadata }

// Command keeps a status that maps each argument, which is a collection's path, to its size.
func Command(flags *flag.FlagSet) loop.Command {
	return func(ctx context.Context, l *loop.Loop) error {
		mirrors := map[string]*loop.Mirror[object]{}
		for _, path := range flags.Args() {
			// One collection that is not served, such as that of a missing CRD, must not hold up the others.
			mirrors[path] = loop.Watch[object](l, path, "").Optional()
		}
		return l.Run(ctx, func(context.Context) (any, error) {
			counts := map[string]int{}
			for path, mirror := range mirrors {
				counts[path] = len(mirror.All())
			}
			return counts, nil
		})
	}
}
