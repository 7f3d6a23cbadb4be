package ingress

import (
	"strings"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
)

// Requests stream, but Traefik can refuse a large body only while it buffers them. nginx does both by
// default. So an Ingress that sets a limit gets the annotation that turns buffering on, and a mark to say whose that is.
const (
	bodySize  = "proxy-body-size"
	buffering = "proxy-request-buffering"
	ourMark   = "dozekube.io/buffers-for"
)

func (s served) hasLimit() bool {
	size := s.nginx(bodySize)
	return heeded()[bodySize].values.pattern.MatchString(size) && strings.ContainsAny(size, "123456789")
}

func (s served) isGRPC() bool {
	return strings.HasPrefix(strings.ToUpper(s.nginx("backend-protocol")), "GRPC")
}

func (s served) isMarked() bool { return s.Metadata.Annotations[ourMark] != "" }

// bufferingChange is a merge patch of the annotations, or nil.
func (s served) bufferingChange() loop.Fields {
	wanted, now := s.hasLimit() && !s.isGRPC(), s.Metadata.Annotations[nginxPrefix+buffering]
	switch {
	case wanted && now == "":
		return loop.Fields{ourMark: bodySize, nginxPrefix + buffering: "on"}
	case s.isMarked() && now != "on":
		return loop.Fields{ourMark: nil} // The user has chosen since.
	case s.isMarked() && !wanted:
		return loop.Fields{ourMark: nil, nginxPrefix + buffering: nil}
	}
	return nil
}

func (s served) bufferingProblems() []string {
	buffers := s.nginx(buffering) == "on"
	switch {
	case s.isGRPC() && buffers && !s.isMarked():
		return []string{"Unlike nginx, Traefik buffers gRPC too, so a stream from the client hangs. Remove the annotation " + nginxPrefix + buffering + "."}
	case s.hasLimit() && !buffers && (s.isGRPC() || s.nginx(buffering) != ""):
		return []string{"Traefik ignores the annotation " + nginxPrefix + bodySize + ": it cannot limit a request that streams."}
	}
	return nil
}
