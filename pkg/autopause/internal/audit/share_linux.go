package audit

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// ownPolicy and ownLog are as in the API server's unit.
const ownPolicy = layout.ConfigDir + "/audit-policy.yaml"

func ownLog() io.Writer { return &lumberjack.Logger{Filename: Path, MaxSize: 2, MaxBackups: 1} }

// settings are the audit flags of an API server.
type settings struct {
	policy, format, webhook string
	file                    lumberjack.Logger
}

func parseSettings(args []string) (*settings, error) {
	var s settings
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	flags.StringVar(&s.policy, "audit-policy-file", ownPolicy, "")
	flags.StringVar(&s.format, "audit-log-format", "json", "")
	flags.StringVar(&s.webhook, "audit-webhook-config-file", "", "")
	flags.StringVar(&s.file.Filename, "audit-log-path", "", "")
	flags.IntVar(&s.file.MaxAge, "audit-log-maxage", 0, "")
	flags.IntVar(&s.file.MaxBackups, "audit-log-maxbackup", 0, "")
	flags.IntVar(&s.file.MaxSize, "audit-log-maxsize", 0, "")
	flags.BoolVar(&s.file.Compress, "audit-log-compress", false, "")
	return &s, flags.Parse(args)
}

// Share becomes the API server of a command line that has the user's own audit settings. The server logs to a pipe, and
// the command in split writes from that both the user's log and auto-pause's. Where that would change the user's, or a
// setting is wrong, the server runs as it is given.
func Share(server, split []string) error {
	if flags, err := startSplit(server, split); err != nil {
		log.Printf("auto-pause gets no audit log: %v", err)
	} else {
		server = append(server, flags...)
	}
	return unix.Exec(server[0], server, os.Environ())
}

// startSplit returns the flags that send the server's log to it.
func startSplit(server, split []string) ([]string, error) {
	s, err := parseSettings(server[1:])
	if err != nil {
		return nil, err
	} else if s.webhook != "" || s.format != "json" {
		return nil, errors.New("the user's goes to a webhook, or is not JSON")
	}
	policy, err := ReadPolicy(s.policy)
	if err != nil {
		return nil, err
	}
	widened, err := policy.Widened()
	path := filepath.Join(filepath.Dir(Path), "policy.yaml")
	if err = cmp.Or(err, os.WriteFile(path, widened, 0o600)); err != nil {
		return nil, err
	}
	if name := s.file.Filename; name != "" && name != "-" {
		// This makes the file and its folder, as the server would, or finds that it cannot.
		if _, err := s.file.Write(nil); err != nil {
			return nil, err
		}
	}
	events, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	child := exec.Command(split[0], slices.Concat(split[1:], server[1:])...)
	child.Stdin, child.Stdout, child.Stderr = events, os.Stdout, os.Stderr
	if err := child.Start(); err != nil {
		return nil, err
	}
	return []string{"--audit-policy-file=" + path, "--audit-log-path=-"}, unix.Dup3(int(input.Fd()), unix.Stdout, 0)
}

// Split writes each of the events to the logs whose policies ask for it, until the server ends. It is given the server's flags.
func Split(flags []string, events io.Reader, stdout io.Writer) error {
	s, err := parseSettings(flags)
	if err != nil {
		return err
	}
	users, usersErr := ReadPolicy(s.policy)
	own, ownErr := ReadPolicy(ownPolicy)
	if err := errors.Join(usersErr, ownErr); err != nil {
		return err
	}
	usersLog, special := map[string]io.Writer{"": io.Discard, "-": stdout}[s.file.Filename]
	if !special {
		usersLog = &s.file
	}
	return split(events, users, usersLog, own, ownLog())
}

func split(events io.Reader, users Policy, usersLog io.Writer, own Policy, ownLog io.Writer) error {
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var e Event
		// What cannot be judged is not kept from the user.
		understood := json.Unmarshal(line, &e) == nil
		if understood && own.Logs(&e) {
			_, err = ownLog.Write(e.withoutBodies())
		}
		if !understood || users.Logs(&e) {
			_, usersErr := usersLog.Write(line)
			err = errors.Join(err, usersErr)
		}
		if err != nil {
			log.Printf("cannot write an audit event: %v", err)
		}
	}
}
