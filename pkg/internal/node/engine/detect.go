package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// probeTimeout keeps an engine that hangs from hiding one that works.
const probeTimeout = time.Minute

// Detect returns the wanted engine if it answers. With none wanted, it returns
// Docker or else Podman. It fails with fault.NoEngine.
func Detect(ctx context.Context, want profile.Driver) (*Engine, error) {
	candidates := []profile.Driver{profile.Docker, profile.Podman}
	if want != "" {
		candidates = []profile.Driver{want}
	}
	var failure error
	for _, name := range candidates {
		if _, err := exec.LookPath(string(name)); err != nil && want == "" {
			continue
		}
		e := For(name)
		err := e.probe(ctx)
		if err == nil {
			return e, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if failure == nil {
			failure = err
		}
	}
	if failure == nil {
		failure = fault.NoEngine.New("neither docker nor podman is installed")
	}
	return nil, failure
}

func (e *Engine) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, errors.New("no answer within a minute"))
	defer cancel()
	out, err := e.Output(ctx, "version", "--format", "{{json .}}")
	if fault.Is(err, fault.NoEngine) {
		return err
	}
	if err != nil {
		return e.unusable(err)
	}
	// Podman's stand-in for the docker command reports no server with components, and its socket names itself among them.
	type component struct{ Name string }
	var version struct {
		Server struct{ Components []component }
	}
	if e.Name == profile.Docker && (json.Unmarshal(out, &version) != nil || len(version.Server.Components) == 0 ||
		slices.Contains(version.Server.Components, component{"Podman Engine"})) {
		return fault.NoEngine.New("the docker command does not lead to a Docker engine").Next("If it stands in for Podman, use --driver=podman.")
	}
	return nil
}

// Info describes the machine on which an engine runs its containers.
type Info struct {
	// OS and Arch are spelled as GOOS and GOARCH.
	OS, Arch  string
	CPUs      int
	MemoryMiB int
	Rootless  bool
	CgroupV2  bool
	// UsesSystemd is set if systemd makes the containers' cgroups.
	UsesSystemd bool
	// CanLimit is set if the engine may use the cpu, memory and pids controllers. A rootless one has to be given them.
	CanLimit bool
	// Runtime is the default OCI runtime.
	Runtime string
	// InVM is set when containers run under another kernel than this program's.
	InVM bool
	// DataDir holds the images and volumes, on the engine's machine.
	DataDir string
	// HubMirror is the URL of the engine's first mirror of Docker Hub, if it has one.
	HubMirror string
}

// Info asks the engine about its machine.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	out, err := e.Output(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return Info{}, err
	}
	parse := parseDockerInfo
	if e.Name == profile.Podman {
		parse = parsePodmanInfo
	}
	info, err := parse(out, os.DirFS("/"))
	if err != nil {
		return Info{}, e.unusable(err)
	}
	info.InVM = info.InVM || runtime.GOOS != "linux"
	return info, nil
}

// parseDockerInfo takes the engine's answer, and this machine's files.
func parseDockerInfo(data []byte, here fs.FS) (Info, error) {
	var raw struct {
		OSType, Architecture, OperatingSystem, CgroupVersion, DefaultRuntime string
		NCPU                                                                 int
		MemTotal                                                             int64
		CPUShares, MemoryLimit, PidsLimit                                    bool
		CgroupDriver, KernelVersion                                          string
		DockerRootDir                                                        string
		RegistryConfig                                                       struct{ Mirrors []string }
		SecurityOptions, ServerErrors                                        []string
	}
	if err := json.Unmarshal(data, &raw); err != nil {
		return Info{}, err
	}
	// Some clients exit with success when the engine does not answer.
	if len(raw.ServerErrors) > 0 {
		return Info{}, &Error{Stderr: strings.Join(raw.ServerErrors, "\n")}
	}
	// Colima, Lima and Rancher Desktop run on Linux too, and give no name. Under WSL, Docker Desktop has our kernel.
	kernel, _ := fs.ReadFile(here, "proc/sys/kernel/osrelease")
	otherKernel := len(kernel) > 0 && raw.KernelVersion != "" && raw.KernelVersion != strings.TrimSpace(string(kernel))
	return Info{
		OS:          raw.OSType,
		Arch:        strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(raw.Architecture),
		CPUs:        raw.NCPU,
		MemoryMiB:   int(raw.MemTotal >> 20),
		Rootless:    slices.Contains(raw.SecurityOptions, "name=rootless"),
		CgroupV2:    raw.CgroupVersion == "2",
		UsesSystemd: raw.CgroupDriver == "systemd",
		CanLimit:    raw.CPUShares && raw.MemoryLimit && raw.PidsLimit && raw.CgroupDriver != "none",
		Runtime:     raw.DefaultRuntime,
		InVM:        otherKernel || strings.Contains(raw.OperatingSystem, "Docker Desktop"),
		DataDir:     raw.DockerRootDir,
		HubMirror:   cmp.Or(raw.RegistryConfig.Mirrors...),
	}, nil
}

func parsePodmanInfo(data []byte, here fs.FS) (Info, error) {
	var raw struct {
		Host struct {
			OS, Arch, CgroupVersion, CgroupManager string
			CPUs                                   int
			MemTotal                               int64
			CgroupControllers                      []string
			ServiceIsRemote                        bool
			OCIRuntime                             struct{ Name string }
			Security                               struct{ Rootless bool }
		}
		Store struct{ GraphRoot string }
	}
	err := json.Unmarshal(data, &raw)
	controllers := raw.Host.CgroupControllers
	// Podman lists those of the cgroup that it was called from, such as a terminal's. A container gets all that the user has.
	if raw.Host.Security.Rootless && !raw.Host.ServiceIsRemote {
		if delegated, err := fs.ReadFile(here, usersControllers(os.Getuid())); err == nil {
			controllers = strings.Fields(string(delegated))
		}
	}
	has := func(controller string) bool { return slices.Contains(controllers, controller) }
	return Info{
		OS:          raw.Host.OS,
		Arch:        raw.Host.Arch,
		CPUs:        raw.Host.CPUs,
		MemoryMiB:   int(raw.Host.MemTotal >> 20),
		Rootless:    raw.Host.Security.Rootless,
		CgroupV2:    raw.Host.CgroupVersion == "v2",
		UsesSystemd: raw.Host.CgroupManager == "systemd",
		CanLimit:    has("cpu") && has("memory") && has("pids"),
		Runtime:     raw.Host.OCIRuntime.Name,
		InVM:        raw.Host.ServiceIsRemote,
		DataDir:     raw.Store.GraphRoot,
	}, err
}

// usersControllers is the file that lists what systemd has delegated to a user.
func usersControllers(uid int) string {
	return fmt.Sprintf("sys/fs/cgroup/user.slice/user-%d.slice/user@%[1]d.service/cgroup.controllers", uid)
}

// terminate kills only where there are no signals.
func terminate(p *os.Process) error {
	err := p.Signal(syscall.SIGTERM)
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return p.Kill()
	}
	return err
}
