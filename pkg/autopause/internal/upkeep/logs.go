package upkeep

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// Logs rotates containers' logs as the kubelet does, which compresses the older ones when it runs again.
type Logs struct {
	// Dir has a link to each container's log, whose name ends with -ID.log.
	Dir string
	// KubeletArgs returns the kubelet's command line, which leads to its limits.
	KubeletArgs func() []string
	Reopen      func(ctx context.Context, container string) error
}

// limits are the kubelet's settings.
type limits struct {
	MaxSize  string `yaml:"containerLogMaxSize"`
	MaxFiles int    `yaml:"containerLogMaxFiles"`
}

func (l Logs) limits() (size int64, files int, err error) {
	found := limits{MaxSize: "10Mi", MaxFiles: 5}
	flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	config := flags.String("config", "", "")
	flags.StringVar(&found.MaxSize, "container-log-max-size", found.MaxSize, "")
	flags.IntVar(&found.MaxFiles, "container-log-max-files", found.MaxFiles, "")
	args := l.KubeletArgs()
	if err = flags.Parse(args); err == nil && *config != "" {
		var text []byte
		// The flags are read again, as they outrank the file.
		if text, err = os.ReadFile(*config); err == nil {
			err = errors.Join(yaml.Unmarshal(text, &found), flags.Parse(args))
		}
	}
	size, sizeErr := units.RAMInBytes(strings.TrimSuffix(found.MaxSize, "i"))
	return size, found.MaxFiles, errors.Join(err, sizeErr)
}

// Rotate rotates each log that has outgrown the limit.
func (l Logs) Rotate(ctx context.Context) {
	size, files, err := l.limits()
	if err != nil {
		log.Printf("cannot read the kubelet's limits for logs: %v", err)
		return
	}
	links, _ := filepath.Glob(filepath.Join(l.Dir, "*.log")) // The pattern is valid.
	for _, link := range links {
		if info, err := os.Stat(link); err != nil || info.Size() < size {
			continue
		}
		container := strings.TrimSuffix(link[strings.LastIndex(link, "-")+1:], ".log")
		// A container that has exited cannot reopen its log, and keeps it as it is.
		_ = l.rotate(ctx, link, container, files)
	}
}

func (l Logs) rotate(ctx context.Context, link, container string, files int) error {
	path, err := filepath.EvalSymlinks(link)
	if err != nil {
		return err
	}
	rotated := path + "." + time.Now().Format("20060102-150405")
	if err := os.Rename(path, rotated); err != nil {
		return err
	}
	if err := l.Reopen(ctx, container); err != nil {
		return errors.Join(err, os.Rename(rotated, path))
	}
	// The names sort by age, and the present log counts as one of the files.
	older, err := filepath.Glob(path + ".*")
	for _, name := range older[:max(len(older)-max(files-1, 1), 0)] {
		err = errors.Join(err, os.Remove(name))
	}
	return err
}
