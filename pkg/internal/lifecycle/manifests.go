package lifecycle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// applyManifests applies the objects that every cluster needs, whatever its addons.
func (s *starter) applyManifests(ctx context.Context) error {
	client, err := s.Kube()
	if err != nil {
		return err
	}
	objects, err := coreObjects()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var group errgroup.Group
	for _, object := range objects {
		group.Go(func() error {
			// These are all built-in kinds, whose plurals are regular.
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			err := kube.Retry(ctx, func(ctx context.Context) error {
				_, err := client.Dynamic.Resource(resource).Namespace(object.GetNamespace()).
					Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "dozekube", Force: true})
				return err
			})
			if err != nil {
				return fault.ControlPlane.Wrap(err, "cannot apply %s", object.GetKind()+"/"+object.GetName())
			}
			return nil
		})
	}
	return group.Wait()
}

func coreObjects() ([]*unstructured.Unstructured, error) {
	names, err := fs.Glob(deploy.Node(), "manifests/*.yaml")
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, name := range names {
		data, err := fs.ReadFile(deploy.Node(), name)
		if err != nil {
			return nil, err
		}
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
			object := &unstructured.Unstructured{}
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
