package converge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// applyCoreObjects applies the objects that every cluster needs, whatever its addons.
func (c *run) applyCoreObjects(ctx context.Context) error {
	client, err := c.Kube()
	if err != nil {
		return err
	}
	objects, err := coreObjects()
	if err != nil {
		return err
	}
	apply.Stamp{Addon: apply.Core}.Apply(objects)
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	set := apply.New(client, c.UI, c.DownNames()).Set(apply.Core, c.UI.Trace)
	if err = set.Adopt(ctx, objects); err == nil {
		err = set.Apply(ctx, objects, true)
	}
	if err != nil {
		return fault.ControlPlane.Wrap(err, "cannot set up Kubernetes").WithKind(fault.ControlPlane)
	}
	// A node that went down in its sleep is still marked as asleep. Waking it again clears the mark.
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	return conn.Run(ctx, remote.Cmd{Script: sleepstate.UnpauseScript})
}

func coreObjects() ([]*apply.Object, error) {
	names, err := fs.Glob(deploy.Node(), "manifests/*.yaml")
	if err != nil {
		return nil, err
	}
	var objects []*apply.Object
	for _, name := range names {
		data, err := fs.ReadFile(deploy.Node(), name)
		if err != nil {
			return nil, err
		}
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
			object := &apply.Object{}
			if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
			if len(object.Object) > 0 {
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}
