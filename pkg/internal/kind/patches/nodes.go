package patches

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// nodeFields are those of an InitConfiguration and of a JoinConfiguration.
func (t *translation) nodeFields(from origin, n *node) section {
	return section{
		"nodeRegistration": section{
			"kubeletExtraArgs": flags(from, spec.Kubelet, &n.kubelet, n.kubelet.set),
			"taints": as("- {key: KEY, value: VALUE, effect: EFFECT}", func(taints []corev1.Taint) error {
				if !from.appends {
					n.asked.Taints = nil
				}
				var texts []string
				for _, taint := range taints {
					texts = append(texts, taint.ToString())
				}
				return n.addTaints(texts)
			}),
			"name":                  only(cannot().Next("Leave it out, and tell the nodes apart by their labels.")),
			"criSocket":             only(leaveOut(), layout.ContainerdSocket, "unix://"+layout.ContainerdSocket),
			"ignorePreflightErrors": harmless, "imagePullPolicy": harmless, "imagePullSerial": harmless,
		}.read,
		"localAPIEndpoint": section{
			"advertiseAddress": only(cannot().Next("Use %s instead.", "networking.apiServerAddress")),
			"bindPort":         apiPort(),
		}.read,
		"skipPhases": as("[PHASE]", func(phases []string) error { return t.skip(from, phases) }),
		"patches":    only(cannot().Next("Use %s instead.", "extraArgs, KubeletConfiguration")),
		"dryRun":     only(leaveOut()),
		// kind has a token only so that its workers can join.
		"bootstrapTokens": harmless, "discovery": harmless, "certificateKey": harmless, "caCertPath": harmless, "controlPlane": harmless, "timeouts": harmless,
	}
}

func (t *translation) skip(from origin, phases []string) (err error) {
	for _, phase := range phases {
		switch phase {
		case "preflight", "show-join-command", "upload-certs":
		case "addon/kube-proxy":
			err = t.setProxyMode(from, spec.ProxyNone)
		case "addon/coredns", "addon":
			return at(phase, withoutDNS())
		default:
			return at(phase, leaveOut())
		}
	}
	return err
}

func (n *node) addTaints(texts []string) error {
	taints, err := spec.ParseTaints(slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.asked.Taints, texts)))))
	n.asked.Taints = nil
	for _, taint := range taints {
		n.asked.Taints = append(n.asked.Taints, taint.ToString())
	}
	return err
}

// markNodes makes labels and taints of the kubelets' flags for them. Unlike those, they also reach a node that has registered.
func (t *translation) markNodes() error {
	for _, n := range t.nodes {
		labels, taints := n.kubelet.take("kubelet.node-labels"), n.kubelet.take("kubelet.register-with-taints")
		for _, label := range labels.items() {
			key, value, _ := strings.Cut(label, "=")
			if err := spec.CheckLabel(key, value); err != nil {
				return at(labels.place, at("node-labels", err))
			}
			if n.asked.Labels == nil {
				n.asked.Labels = map[string]string{}
			}
			n.asked.Labels[key] = value
		}
		if err := n.addTaints(taints.items()); err != nil {
			return at(taints.place, at("register-with-taints", err))
		}
	}
	return nil
}

// items are those of a flag that takes a list.
func (s setting) items() (items []string) {
	for _, e := range s.extras {
		items = append(items, strings.FieldsFunc(e.Value, func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	return items
}
