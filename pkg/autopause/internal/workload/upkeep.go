package workload

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"
)

// Probe is a container's probe. The cache fills in its port's number and the variables of its command.
type Probe struct {
	Exec                     *struct{ Command []string }
	HTTPGet, TCPSocket, GRPC *Endpoint

	InitialDelaySeconds, PeriodSeconds, TimeoutSeconds int
	SuccessThreshold, FailureThreshold                 int
}

// Endpoint is what a probe calls.
type Endpoint struct {
	Host                  string
	Port                  Port
	Scheme, Path, Service string
	HTTPHeaders           []struct{ Name, Value string }
}

// Port is written as a number, or as the name of one of the container's ports.
type Port struct {
	Number uint16
	name   string
}

// UnmarshalJSON takes either.
func (p *Port) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.name) == nil {
		return nil
	}
	return json.Unmarshal(data, &p.Number)
}

// Check is a probe that the kubelet is running, and the result that it last acted on.
type Check struct {
	*Probe
	// Name is "startup", "liveness" or "readiness".
	Name   string
	Passes bool
	// From is the end of the initial delay.
	From time.Time
	// Verdict is the longest time that the kubelet takes to act on another result.
	Verdict time.Duration
	Addr    netip.Addr
}

func (p *pod) settleProbes() {
	for _, containers := range [][]container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			for _, probe := range []*Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
				if probe != nil {
					c.settle(probe)
				}
			}
			c.Env = nil
		}
	}
}

func (c *container) settle(probe *Probe) {
	if probe.Exec != nil {
		pairs := []string{"$$", "$"}
		for _, variable := range slices.Backward(c.Env) {
			pairs = append(pairs, "$("+variable.Name+")", variable.Value)
		}
		expand := strings.NewReplacer(pairs...)
		for i, word := range probe.Exec.Command {
			probe.Exec.Command[i] = expand.Replace(word)
		}
	} else if endpoint := cmp.Or(probe.HTTPGet, probe.TCPSocket, probe.GRPC); endpoint != nil {
		for _, port := range c.Ports {
			if port.Name != "" && endpoint.Port.name == port.Name {
				endpoint.Port.Number = port.ContainerPort
			}
		}
	}
}

// checks lists the probes of a running container. Until the startup probe has passed, it is the only one.
func (p *pod) checks(status containerStatus) (checks []Check) {
	all := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	i := slices.IndexFunc(all, func(c container) bool { return c.Name == status.Name })
	if i < 0 {
		return nil
	}
	add := func(name string, probe *Probe, passes bool, afterwards int) {
		if probe == nil {
			return
		}
		rounds := max(probe.FailureThreshold, probe.SuccessThreshold) + 1
		checks = append(checks, Check{
			Probe: probe, Name: name, Passes: passes, Addr: p.Status.PodIP,
			From:    status.State.Running.StartedAt.Add(time.Duration(probe.InitialDelaySeconds) * time.Second),
			Verdict: min(time.Duration(rounds*(probe.PeriodSeconds+probe.TimeoutSeconds)+afterwards)*time.Second, StartLimit),
		})
	}
	if c := all[i]; c.StartupProbe != nil && !status.Started {
		add("startup", c.StartupProbe, false, 0)
	} else {
		add("liveness", c.LivenessProbe, true, p.Spec.TerminationGracePeriodSeconds)
		add("readiness", c.ReadinessProbe, status.Ready, 0)
	}
	return checks
}

// Token is a projected token that the kubelet must replace before it expires.
type Token struct {
	Pod Pod
	// Path is below the pod's folder of projected volumes.
	Path string
	Life time.Duration
}

// defaultTokenSeconds is what a pod's own token asks for, and the API server turns into a year.
const defaultTokenSeconds = 3607

// Tokens lists those of this node's pods.
func (c *Cache) Tokens() []Token {
	var tokens []Token
	c.eachLocal(func(p *pod) {
		for _, v := range p.Spec.Volumes {
			for _, source := range v.Projected.Sources {
				if token := source.ServiceAccountToken; token != nil && token.ExpirationSeconds != defaultTokenSeconds {
					tokens = append(tokens, Token{c.identity(p), path.Join(v.Name, token.Path), time.Duration(token.ExpirationSeconds) * time.Second})
				}
			}
		}
	})
	return tokens
}

// volumeSync is the longest time between two of the kubelet's looks at a pod.
const volumeSync = 90 * time.Second

// NoteChange sets an alarm for the pods that mount an object. resource is as in a URL, such as configmaps.
func (c *Cache) NoteChange(resource, namespace, name string) {
	// Every pod mounts the cluster's authority, which does not change under it.
	if resource != "configmaps" && resource != "secrets" || name == "kube-root-ca.crt" {
		return
	}
	is := func(configMap, secret string) bool {
		return resource == "configmaps" && configMap == name || resource == "secrets" && secret == name
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods.rows {
		if p.Metadata.Namespace != namespace || p.Status.Phase != "Running" || !p.tended() {
			continue
		}
		for _, v := range p.Spec.Volumes {
			mounts := is(v.ConfigMap.Name, v.Secret.SecretName)
			for _, source := range v.Projected.Sources {
				mounts = mounts || is(source.ConfigMap.Name, source.Secret.Name)
			}
			if mounts {
				p.refreshAt = time.Now().Round(0).Add(volumeSync)
			}
		}
	}
}
