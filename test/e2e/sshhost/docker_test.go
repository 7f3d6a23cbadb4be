//go:build linux && long

package sshhost

import (
	"errors"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongDockerEnvOverSSH(t *testing.T) {
	harness.StandIns(t, "docker")
	l := newLab(t)
	l.Must(l.newMachine().start()...)
	variables := strings.Fields(l.Must("docker-env", "--shell=none", "--output=text"))
	want(t, strings.Join(strings.Fields(l.Must("docker-env", "--output=text")), " "), strings.Join(variables, " "))

	build := exec.Command(harness.Client(t, "docker"), "--config", l.Dir, "build", "-t", "app:dev", "-")
	build.Env, build.Stdin = append(variables, "DOCKER_BUILDKIT=0"), strings.NewReader("FROM "+harness.Busybox+"\nRUN echo built >/version")
	if r := harness.Finish(build); r.Code != 0 {
		t.Fatal(r)
	}
	l.Kubectl("run", "app", "--image=app:dev", "--restart=Never", "--command", "--", "cat", "/version")
	l.Kubectl("wait", "pod/app", "--for=jsonpath={.status.phase}=Succeeded", "--timeout", harness.Patience.String())
	want(t, l.Kubectl("logs", "app"), "built")

	l.Must("stop")
	harness.Eventually(t, "the relay to end", func() error {
		conn, err := net.Dial("tcp", strings.TrimPrefix(variables[1], "DOCKER_HOST=tcp://"))
		if err != nil {
			return nil
		}
		return errors.Join(errors.New("it listens"), conn.Close())
	})
}
