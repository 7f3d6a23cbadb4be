package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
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
	Containerd        Component = "containerd"
	// Kubeadm does not run here. Only the pods' range, and settings that ask for what a cluster has anyway, are taken.
	Kubeadm Component = "kubeadm"
)

var components = []string{string(APIServer), string(ControllerManager), string(Scheduler), string(Etcd), string(Kubelet), string(KubeProxy), string(Containerd), string(Kubeadm)}

// ownFlags maps what more than one component must agree on to the flag of start that sets it for all.
var ownFlags = map[string]string{
	"apiserver.secure-port":              "--apiserver-port",
	"apiserver.service-cluster-ip-range": "--service-cluster-ip-range",
}

// identities would cut a component off from its data, or a node from its name.
var identities = []string{"etcd.data-dir", "etcd.name", "kubelet.root-dir", "kubelet.hostname-override", "kube-proxy.hostnameOverride"}

// Extra is a value of --extra-config. Key is a flag of the component, or the path of a field in its configuration.
type Extra struct {
	Component Component
	// Node counts from 1, and is 0 for every node.
	Node       int
	Key, Value string
}

// ParseExtra reads COMPONENT[@NODE].KEY=VALUE. Its errors leave out a value that may be secret.
func ParseExtra(text string) (Extra, error) {
	typed, v, hasValue := strings.Cut(strings.TrimSpace(text), "=")
	name, node := cutNode(typed)
	component, key, _ := strings.Cut(name, ".")
	if component = strings.ToLower(component); component == "proxy" {
		component = string(KubeProxy)
	}
	e := Extra{Component(component), node, strings.TrimLeft(key, "-"), v}
	path := e.Path()
	if path == nil || !hasValue || strings.ContainsFunc(v, unicode.IsControl) {
		return e, fault.BadValue.New("%q is not valid", e.Name()).Next("Write COMPONENT.FLAG=VALUE on one line, such as kubelet.max-pods=50.")
	}
	e.Key = FieldKey(path...)
	switch name = e.Name(); {
	case !slices.Contains(components, component):
		return e, unknown(fault.BadValue.New("%q is not a component", component), component, components)
	case node < 0 || node > MaxNodes:
		return e, fault.BadValue.New("%q is not valid", typed).Next("After the @, write the node's place in the list, such as kubelet@2 for the first worker.")
	case node != 0 && (!slices.Contains([]Component{Kubelet, KubeProxy, Containerd}, e.Component) || name == proxyModeName):
		return e, fault.BadValue.New("%s cannot be set for one node", name).Next("Use %s instead.", name)
	case ownFlags[name] != "":
		return e, fault.BadValue.New("%s cannot be set on its own", name).Next("Use %s instead.", ownFlags[name])
	case slices.Contains(identities, name):
		return e, fault.BadValue.New("%s cannot be set on its own", name).Next("Leave it out: the node's name and data depend on it.")
	case e.Component == Kubeadm:
		return e, checkKubeadm(e)
	case e.Component == Containerd:
		return fitContainerd(e)
	case e.Component == KubeProxy:
		return e, checkField(KubeProxy, path[0], proxyFields)
	case e.IsField():
	case e.Component == Kubelet && e.Key == VolumeKey:
		return e, fault.BadValue.New("%s is not a flag of %s", e.Key, component).Next("Use %s instead.", "--mount-string")
	case e.Key == VolumeKey:
		_, err := ParseVolume(v)
		return e, err
	case e.Key != strings.ToLower(e.Key) || len(path) > 1:
		if e.Component == Kubelet && unicode.IsLower(rune(e.Key[0])) && value.Nearest(path[0], strings.Fields(kubeletFields)) != "" {
			return e, CheckKubeletField(path[0])
		}
		// Early releases of minikube took the names of Go fields, such as Authorization.Mode.
		words := regexp.MustCompile(`([a-z])\.?([A-Z])|\.`).ReplaceAllString(e.Key, "$1-$2")
		return e, fault.BadValue.New("%s is not a flag of %s", e.Key, component).Next("Did you mean %s?", component+"."+strings.ToLower(words))
	}
	return e, nil
}

// The modes of kube-proxy that matter outside it.
const (
	// ProxyIPTables is the default.
	ProxyIPTables = "iptables"
	ProxyNFTables = "nftables"
	ProxyIPVS     = "ipvs"
	// ProxyNone runs no kube-proxy, and leaves Services to what the user installs.
	ProxyNone = "none"

	proxyModeName = string(KubeProxy) + ".mode"
)

// ProxyMode is the mode of kube-proxy on every node.
func ProxyMode(t profile.Tuning) string {
	for _, text := range slices.Backward(t.ExtraConfig) {
		if mode, ok := strings.CutPrefix(text, proxyModeName+"="); ok {
			return cmp.Or(strings.Trim(mode, `"'`), ProxyIPTables)
		}
	}
	return ProxyIPTables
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

// Name is COMPONENT.KEY, whichever node the extra is for.
func (e Extra) Name() string { return string(e.Component) + "." + e.Key }

// String is the canonical spelling.
func (e Extra) String() string {
	if e.Node == 0 {
		return e.Name() + "=" + e.Value
	}
	return fmt.Sprintf("%s@%d.%s=%s", e.Component, e.Node, e.Key, e.Value)
}

// JoinExtras undoes a split at the commas that were inside a value.
func JoinExtras(pieces []string) (extras []string) {
	for _, piece := range pieces {
		plain, _ := cutNode(piece)
		component, rest, _ := strings.Cut(plain, ".")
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
