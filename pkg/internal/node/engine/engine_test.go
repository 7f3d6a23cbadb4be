//go:build unix

package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// install makes the given scripts the only programs on PATH.
func install(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDetect(t *testing.T) {
	const (
		docker = `echo '{"Server": {"Components": [{"Name": "Engine"}]}}'`
		podman = `echo '{"Client": {"Version": "4.3.1"}}'`
		socket = `echo '{"Server": {"Components": [{"Name": "Podman Engine"}, {"Name": "Conmon"}]}}'`
		down   = `echo 'Cannot connect to the Docker daemon. Is it running?' >&2; exit 1`
		denied = `echo 'permission denied while trying to connect to the Docker daemon socket' >&2; exit 1`
	)
	for name, c := range map[string]struct {
		programs  map[string]string
		want, got profile.Driver
		failure   string
	}{
		"both":             {programs: map[string]string{"docker": docker, "podman": podman}, got: profile.Docker},
		"chosen":           {programs: map[string]string{"docker": docker, "podman": podman}, want: profile.Podman, got: profile.Podman},
		"only a client":    {programs: map[string]string{"docker": down, "podman": podman}, got: profile.Podman},
		"Podman as docker": {programs: map[string]string{"docker": podman, "podman": podman}, got: profile.Podman},
		"Podman's socket":  {programs: map[string]string{"docker": socket, "podman": podman}, got: profile.Podman},
		"only that socket": {programs: map[string]string{"docker": socket}, failure: "--driver=podman"},
		"none":             {failure: "neither docker nor podman"},
		"chosen is absent": {programs: map[string]string{"podman": podman}, want: profile.Docker, failure: "docker is not installed"},
		"chosen is down":   {programs: map[string]string{"docker": down, "podman": podman}, want: profile.Docker, failure: "Is it running?"},
		"not in the group": {programs: map[string]string{"docker": denied}, failure: "docker group"},
		"broken":           {programs: map[string]string{"podman": "echo 'bad storage.conf' >&2; exit 125"}, failure: "bad storage.conf"},
	} {
		t.Run(name, func(t *testing.T) {
			install(t, c.programs)
			e, err := Detect(t.Context(), c.want)
			if c.failure == "" {
				if err != nil || e.Name != c.got {
					t.Fatalf("got %v, %v; want %s", e, err, c.got)
				}
			} else if !fault.Is(err, fault.NoEngine) || !strings.Contains(err.Error()+fault.From(err).NextStep(), c.failure) {
				t.Fatalf("got %v, want no engine and %q", err, c.failure)
			}
		})
	}
}

func TestAFailedCallKeepsItsOutput(t *testing.T) {
	install(t, map[string]string{"podman": `echo '[]'; echo 'Error: no such container a' >&2; exit 125`})
	out, err := For(profile.Podman).Output(t.Context(), "--runtime=runc", "container", "inspect", "a")
	if string(out) != "[]\n" || !IsNotFound(err) || !fault.Is(err, fault.Driver) || err.Error() != "podman container inspect failed: no such container a" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestInfo(t *testing.T) {
	docker, err := parseDockerInfo([]byte(`{"OSType": "linux", "Architecture": "aarch64", "OperatingSystem": "Docker Desktop", "NCPU": 8,
		"MemTotal": 2147483648, "CgroupVersion": "2", "CPUShares": true, "MemoryLimit": true, "PidsLimit": true, "DefaultRuntime": "runc", "RegistryConfig": {"Mirrors": ["https://mirror.test/"]}, "SecurityOptions": ["name=cgroupns", "name=rootless"]}`), fstest.MapFS{})
	if want := (Info{OS: "linux", Arch: "arm64", CPUs: 8, MemoryMiB: 2048, Rootless: true, CgroupV2: true, CanLimit: true, Runtime: "runc", InVM: true, HubMirror: "https://mirror.test/"}); err != nil || docker != want {
		t.Errorf("Docker: got %+v, %v", docker, err)
	}
	podman, err := parsePodmanInfo([]byte(`{"host": {"os": "linux", "arch": "amd64", "cpus": 2, "memTotal": 1073741824,
		"cgroupVersion": "v1", "cgroupControllers": ["memory", "pids"], "ociRuntime": {"name": "crun"}, "security": {"rootless": false}}}`), fstest.MapFS{})
	if want := (Info{OS: "linux", Arch: "amd64", CPUs: 2, MemoryMiB: 1024, Runtime: "crun"}); err != nil || podman != want {
		t.Errorf("Podman: got %+v, %v", podman, err)
	}
	if _, err := parseDockerInfo([]byte(`{"ServerErrors": ["no answer"]}`), fstest.MapFS{}); err == nil {
		t.Error("an engine that does not answer passed")
	}
}

func TestRootlessPodmanIsJudgedByWhatTheUserHas(t *testing.T) {
	for name, c := range map[string]struct {
		reported, delegated string
		remote, want        bool
	}{
		"a desktop terminal's scope": {reported: `"memory", "pids"`, delegated: "cpuset cpu io memory pids\n", want: true},
		"a login session's scope":    {reported: `"cpu", "memory", "pids"`, delegated: "memory pids\n"},
		"no such file":               {reported: `"cpu", "memory", "pids"`, want: true},
		"another machine":            {reported: `"memory", "pids"`, delegated: "cpu memory pids\n", remote: true},
	} {
		here := fstest.MapFS{}
		if c.delegated != "" {
			here[usersControllers(os.Getuid())] = &fstest.MapFile{Data: []byte(c.delegated)}
		}
		info, err := parsePodmanInfo(fmt.Appendf(nil, `{"host": {"cgroupManager": "systemd", "cgroupControllers": [%s], "serviceIsRemote": %t,
			"security": {"rootless": true}}}`, c.reported, c.remote), here)
		if err != nil || info.CanLimit != c.want || !info.UsesSystemd {
			t.Errorf("%s: got %+v, %v", name, info, err)
		}
	}
}

func TestDockerUnderAnotherKernelIsInAVirtualMachine(t *testing.T) {
	here := fstest.MapFS{"proc/sys/kernel/osrelease": {Data: []byte("6.12.0-amd64\n")}}
	for kernel, want := range map[string]bool{"6.12.0-amd64": false, "6.8.0-generic": true} {
		if info, err := parseDockerInfo([]byte(`{"OperatingSystem": "Ubuntu", "KernelVersion": "`+kernel+`"}`), here); err != nil || info.InVM != want {
			t.Errorf("%s: got %+v, %v", kernel, info, err)
		}
	}
}

func TestInheritedLimits(t *testing.T) {
	const limits = "Max processes             90000                96000                processes \n" +
		"Max open files            1024                 20000                files     \n"
	got := strings.Join(inheritedLimits("CapBnd:\t000001fffeffffff\n", limits, "32768\n"), " ")
	if want := "--ulimit nproc=32768:32768 --ulimit nofile=20000:20000"; got != want {
		t.Errorf("without CAP_SYS_RESOURCE: got %q, want %q", got, want)
	}
	for _, status := range []string{"CapBnd:\t000001ffffffffff\n", ""} {
		if flags := inheritedLimits(status, limits, "32768\n"); flags != nil {
			t.Errorf("status %q: got %v", status, flags)
		}
	}
}

func TestTheUsersDefaultPlatformAndBuilderDoNotApply(t *testing.T) {
	install(t, map[string]string{"docker": `echo "$DOCKER_DEFAULT_PLATFORM,$BUILDX_BUILDER,$DOCKER_CONTEXT"`})
	for _, name := range []string{"DOCKER_DEFAULT_PLATFORM", "BUILDX_BUILDER", "DOCKER_CONTEXT"} {
		t.Setenv(name, "set")
	}
	if out, err := For(profile.Docker).Output(t.Context(), "build"); string(out) != ",,set\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestAnInterruptLetsPodmanFinishAStart(t *testing.T) {
	dir := t.TempDir()
	begun, goOn, done := filepath.Join(dir, "begun"), filepath.Join(dir, "go-on"), filepath.Join(dir, "done")
	for _, pipe := range []string{begun, goOn} {
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	install(t, map[string]string{"podman": `echo >"$2"; read -r _ <"$3"; echo >"$4"`})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		_, _ = os.ReadFile(begun)
		interrupt()
		time.Sleep(100 * time.Millisecond) // For a signal to arrive, if one were sent.
		_ = os.WriteFile(goOn, []byte("\n"), 0o600)
	}()
	_ = For(profile.Podman).Complete(ctx, "start", begun, goOn, done)
	if _, err := os.Stat(done); err != nil {
		t.Errorf("the client did not finish: %v", err)
	}
}
