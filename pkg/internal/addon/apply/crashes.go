package apply

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// How much of a crashed container's log an error quotes.
const crashLines, crashLineLength = 10, 300

// crash is a container that has exited.
type crash struct {
	pod       Ref
	container string
	// restarted is set if it is running again.
	restarted bool
}

// quoteCrash adds to a stall the last lines of the container that it is about, if there are any to be had.
func (s *Set) quoteCrash(ctx context.Context, err error) {
	stall, ok := errors.AsType[*Stalled](err)
	if !ok || stall.crash == (crash{}) || stall.log != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	c := stall.crash
	// The container may have moved on since its status was read.
	for _, previous := range []bool{c.restarted, !c.restarted} {
		query := url.Values{"container": {c.container}, "previous": {strconv.FormatBool(previous)}, "tailLines": {strconv.Itoa(crashLines)}}
		log, err := s.client.kube.Get(ctx, "/api/v1/namespaces/"+c.pod.Namespace+"/pods/"+c.pod.Name+"/log?"+query.Encode())
		// The kubelet answers with this line, and no error, for a container that it has collected.
		if err == nil && len(log) > 0 && !strings.HasPrefix(string(log), "unable to retrieve container logs") {
			stall.log = quoted(string(log))
			return
		}
	}
}

// quoted indents a log's lines, without what a terminal would obey. A long line ends at a space, since a part of a secret would not be recognised.
func quoted(log string) string {
	var text strings.Builder
	for line := range strings.Lines(log) {
		line = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) && r != '\t' {
				return -1
			}
			return r
		}, line)
		if len(line) > crashLineLength {
			line = line[:strings.LastIndexByte(line[:crashLineLength], ' ')+1] + "..."
		}
		if strings.TrimSpace(line) != "" {
			text.WriteString("\n  " + line)
		}
	}
	return text.String()
}
