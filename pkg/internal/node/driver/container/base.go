package container

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// baseMaker has the engine make a base that cannot be pulled.
type baseMaker struct {
	engine *engine.Engine
	info   engine.Info
	// ref names the base while the engine has it.
	ref string
}

// BuildBase gives the engine all its input on stdin, since a client from a snap may not read the cache.
func (m baseMaker) BuildBase(ctx context.Context, debian, ref string, w io.Writer) error {
	archive, err := os.Open(debian)
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot read %s", debian)
	}
	defer archive.Close()
	if _, err := m.engine.Pipe(ctx, archive, "load", "--quiet"); err != nil {
		return err
	}
	defer func() { _, _ = m.engine.Output(context.WithoutCancel(ctx), "image", "rm", m.ref, ref) }() // The cache has both.

	builder := *m.engine
	args := slices.Concat(m.engine.RuntimeFlags(m.info),
		[]string{"build", "--force-rm", "--network=host", "--tag", m.ref, "--build-arg", "DEBIAN=" + ref}, m.engine.LimitFlags(m.info))
	// The flags name variables, whose values may hold passwords, for the client to read itself.
	builder.Env = m.proxyEnv()
	for _, variable := range builder.Env {
		name, _, _ := strings.Cut(variable, "=")
		args = append(args, "--build-arg", name)
	}
	if m.engine.Name == profile.Podman {
		args = append(args, "--pull-never", "--layers=false")
	}
	// The engines differ in where they put a failed step's output.
	if out, err := builder.Pipe(ctx, strings.NewReader(deploy.Containerfile), append(args, "-")...); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fault.Driver.Wrap(fmt.Errorf("%w\n%s", err, engine.Tail(string(out))), "cannot build the node image").
			Next("The build installs Debian packages. Check that containers can reach deb.debian.org, or set HTTP_PROXY.")
	}
	return m.save(ctx, m.ref, w)
}

// proxyEnv lets the package manager use the user's proxy, even one on loopback.
func (m baseMaker) proxyEnv() []string {
	var host string
	if m.info.InVM {
		host = m.engine.HostName()
	}
	return bundle.ProxyEnv(host)
}

func (m baseMaker) SaveNodeImage(ctx context.Context, w io.Writer) error {
	images, err := Images(ctx, m.engine)
	if err != nil {
		return err
	}
	if len(images) == 0 {
		return os.ErrNotExist
	}
	return m.save(ctx, newest(images).Ref, w)
}

// save reports a full disk as such, and not as the broken pipe that the engine sees.
func (m baseMaker) save(ctx context.Context, ref string, w io.Writer) error {
	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(m.engine.Stream(ctx, nil, writer, "save", ref)) }()
	_, err := io.Copy(w, archive)
	return err
}
