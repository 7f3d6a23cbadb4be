//go:build unix

package container

import (
	"context"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestANamesakeAtTheLastTryIsReportedAsOne(t *testing.T) {
	d, log := fakeDocker(t, `case $1 in
  run)
    echo run >>"$log"
    if [ "$(grep -c run "$log")" -lt 3 ]; then echo 'port is already allocated'; else echo 'The container name "/dev" is already in use'; fi >&2
    exit 1 ;;
  container) echo '[{"Name": "/dev", "Config": {"Labels": {}}}]' ;;
esac`)
	d.Dirs, d.Profile = home.Dirs{Home: t.TempDir()}, &profile.Profile{ID: "ours", Name: "dev", Nodes: []profile.Node{{Name: "dev"}}}
	d.info.done, d.image.done, d.Publish = true, true, func() []int { return nil }
	if _, err := d.ensureKey(); err != nil {
		t.Fatal(err)
	}
	if err := d.replace(t.Context(), nil, &d.Profile.Nodes[0]); !fault.Is(err, fault.NameTaken) || log() != "run\nrun\nrun\n" {
		t.Errorf("got %v after %q", err, log())
	}
}

func TestAnImageThatGoesBeforeItsContainerRunsIsLookedForAgain(t *testing.T) {
	d, log := fakeDocker(t, `case $1 in
  image) echo image >>"$log" ;;
  run)
    echo run >>"$log"
    [ "$(grep -c image "$log")" = 2 ] || { echo 'No such image: localhost/dozekube/node' >&2; exit 1; } ;;
esac`)
	d.Dirs, d.Profile = home.Dirs{Home: t.TempDir()}, &profile.Profile{ID: "ours", Name: "dev", Nodes: []profile.Node{{Name: "dev"}}}
	d.info.done = true
	d.Content = func(context.Context, engine.Info, bundle.BaseMaker) (Content, error) {
		return Content{Bundle: &bundle.Bundle{}}, nil
	}
	if _, err := d.ensureKey(); err != nil {
		t.Fatal(err)
	}
	if err := d.replace(t.Context(), nil, &d.Profile.Nodes[0]); err != nil || log() != "image\nrun\nimage\nrun\n" {
		t.Errorf("got %v after %q", err, log())
	}
}
