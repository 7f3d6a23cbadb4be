package spec

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
)

// Component is a program that --extra-config can set, by minikube's name for it.
type Component string

// The components.
const (
	APIServer         Component = "apiserver"
	ControllerManager Component = "controller-manager"
	Scheduler         Component = "scheduler"
	Etcd              Component = "etcd"
	Kubelet           Component = "kubelet"
	KubeProxy         Component = "kube-proxy"
	// Kubeadm does not run here. Only the pods' range, and settings that ask for what a cluster has anyway, are taken.
	Kubeadm Component = "kubeadm"
)

var components = []string{string(APIServer), string(ControllerManager), string(Scheduler), string(Etcd), string(Kubelet), string(KubeProxy), string(Kubeadm)}

// proxyFields are the fields of a KubeProxyConfiguration. kube-proxy itself passes over any other in silence.
var proxyFields = strings.Fields(`bindAddress bindAddressHardFail clientConnection clusterCIDR configSyncPeriod conntrack detectLocal
	detectLocalMode enableProfiling featureGates healthzBindAddress iptables ipvs logging metricsBindAddress mode nftables
	nodePortAddresses oomScoreAdj portRange showHiddenMetricsForVersion`)

// ownFlags maps what more than one component must agree on to the flag of start that sets it for all.
var ownFlags = map[string]string{
	"apiserver.secure-port":              "--apiserver-port",
	"apiserver.service-cluster-ip-range": "--service-cluster-ip-range",
}

// identities would cut a component off from its data, or a node from its name.
var identities = []string{"etcd.data-dir", "etcd.name", "kubelet.root-dir", "kubelet.hostname-override", "kube-proxy.hostnameOverride"}

// Extra is a value of --extra-config. Key is a flag of the component, or for kube-proxy a field of its configuration.
type Extra struct {
	Component  Component
	Key, Value string
}

// ParseExtra reads COMPONENT.KEY=VALUE. Its errors leave out the value, which may be secret.
func ParseExtra(text string) (Extra, error) {
	name, v, hasValue := strings.Cut(strings.TrimSpace(text), "=")
	component, key, _ := strings.Cut(name, ".")
	if component = strings.ToLower(component); component == "proxy" {
		component = string(KubeProxy)
	}
	e := Extra{Component(component), strings.TrimLeft(key, "-"), v}
	name = component + "." + e.Key
	switch field, _, _ := strings.Cut(e.Key, "."); {
	case !hasValue || !regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)*$`).MatchString(e.Key) || strings.ContainsFunc(v, unicode.IsControl):
		return e, fault.BadValue.New("%q is not valid", name).Next("Write COMPONENT.FLAG=VALUE on one line, such as kubelet.max-pods=50.")
	case !slices.Contains(components, component):
		return e, unknown(fault.BadValue.New("%q is not a component", component), component, components)
	case ownFlags[name] != "":
		return e, fault.BadValue.New("%s cannot be set on its own", name).Next("Use %s instead.", ownFlags[name])
	case slices.Contains(identities, name):
		return e, fault.BadValue.New("%s cannot be set on its own", name).Next("Leave it out: the node's name and data depend on it.")
	case e.Component == Kubeadm:
		return e, checkKubeadm(e)
	case e.Component == KubeProxy:
		if !slices.Contains(proxyFields, field) {
			return e, unknown(fault.BadValue.New("the configuration of kube-proxy has no field %q", field), strings.ReplaceAll(field, "-", ""), proxyFields)
		}
	case e.Key != strings.ToLower(e.Key) || field != e.Key:
		// Early releases of minikube took the names of Go fields, such as Authorization.Mode.
		words := regexp.MustCompile(`([a-z])\.?([A-Z])|\.`).ReplaceAllString(e.Key, "$1-$2")
		return e, fault.BadValue.New("%s is not a flag of %s", e.Key, component).Next("Did you mean %s?", component+"."+strings.ToLower(words))
	}
	return e, nil
}

func unknown(err *fault.Error, word string, known []string) error {
	if nearest := value.Nearest(word, known); nearest != "" {
		return err.Next("Did you mean %s?", nearest)
	}
	return err.Next("Use one of: %s", strings.Join(known, ", "))
}

func checkKubeadm(e Extra) error {
	switch {
	case e.Key == "ignore-preflight-errors":
		return nil
	case e.IsPodRange():
		_, err := ParsePodRange(e.Value)
		return err
	}
	return fault.BadValue.New("dozekube does not run kubeadm, so it cannot set %s", e.Key).Next("Set the flag of the component itself, such as kubelet.max-pods=50.")
}

// IsPodRange reports whether this is minikube's spelling of --pod-network-cidr.
func (e Extra) IsPodRange() bool { return e.Component == Kubeadm && e.Key == "pod-network-cidr" }

// String is the canonical spelling.
func (e Extra) String() string { return string(e.Component) + "." + e.Key + "=" + e.Value }

// JoinExtras undoes a split at the commas that were inside a value.
func JoinExtras(pieces []string) (extras []string) {
	for _, piece := range pieces {
		component, rest, _ := strings.Cut(piece, ".")
		if starts := (component == "proxy" || slices.Contains(components, component)) && strings.Contains(rest, "="); starts || extras == nil {
			extras = append(extras, piece)
		} else {
			extras[len(extras)-1] += "," + piece
		}
	}
	return extras
}

// ParseFeatureGate reads NAME=BOOL, and returns its canonical spelling. The components judge the name.
func ParseFeatureGate(text string) (string, error) {
	name, word, _ := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	on, err := value.ParseBool(word)
	if err != nil || !regexp.MustCompile(`^[A-Za-z]\w*$`).MatchString(name) {
		return "", fault.BadValue.New("%q is not valid", text).Next("Write NAME=true or NAME=false, with commas between several.")
	}
	return name + "=" + strconv.FormatBool(on), nil
}
