package spec

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// CheckLabel accepts a label that a node can have and keep.
func CheckLabel(key, value string) error {
	if slices.Contains([]string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}, key) {
		return setByKubernetes(key)
	}
	return checkPair(key, value)
}

func setByKubernetes(key string) error {
	return fault.BadValue.New("Kubernetes sets %s itself", key).Next("Choose another name.")
}

func checkPair(key, value string) error {
	bad := key
	if len(validation.IsQualifiedName(key)) == 0 {
		if bad = value; len(validation.IsValidLabelValue(value)) == 0 {
			return nil
		}
	}
	return fault.BadValue.New("%q is not valid", bad).
		Next("Use up to 63 letters, digits, dots, hyphens and underscores, with a letter or a digit at each end. A key may begin with a domain and a slash.")
}

// ParseTaints reads a node's taints, each as KEY[=VALUE]:EFFECT.
func ParseTaints(texts []string) (taints []corev1.Taint, err error) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	seen := map[corev1.Taint]bool{}
	for _, text := range texts {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		at := slices.IndexFunc(effects, func(e corev1.TaintEffect) bool { return strings.EqualFold(string(e), effect) })
		if at < 0 {
			return nil, fault.BadValue.New("%q is not a taint", text).Next("Write KEY=VALUE:EFFECT or KEY:EFFECT, where EFFECT is NoSchedule, PreferNoSchedule or NoExecute.")
		}
		taint := corev1.Taint{Key: key, Effect: effects[at]}
		switch err := checkPair(key, value); {
		case err != nil:
			return nil, err
		case strings.HasPrefix(key, "node.kubernetes.io/"):
			return nil, setByKubernetes(key)
		case seen[taint]:
			return nil, fault.BadValue.New("%s is given twice", taint.ToString())
		}
		seen[taint], taint.Value = true, value
		taints = append(taints, taint)
	}
	return taints, nil
}

// NodeIndexes are the indexes of a cluster's first count nodes, in order. Where
// it has fewer, the others are those that the workers which are added will get.
func NodeIndexes(p *profile.Profile, count int) (indexes []int) {
	for _, n := range p.Nodes {
		indexes = append(indexes, n.Index)
	}
	for index := 0; len(indexes) < count; index++ {
		if !slices.Contains(indexes, index) {
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	return indexes[:count]
}

// applyToNodes gives the profile the nodes' own settings, and the ports and mounts, from least and from all greater sources.
func (s Start) applyToNodes(p *profile.Profile, least Source) error {
	if s.ByNode.Source >= least {
		p.ByNode = nil
		for i, index := range NodeIndexes(p, len(s.ByNode.Value)) {
			node := s.ByNode.Value[i]
			if len(node.Ports)+len(node.Mounts) > 0 && !p.Driver.Can().OwnMachines {
				return fault.BadValue.Wrap(fault.Usage.New("%s is only for the docker and podman drivers", "ports, mounts"), "%s", s.ByNode.Label())
			}
			node.Ports = onListenAddress(p, node.Ports)
			p.SetNode(index, node)
		}
	}
	if !p.Driver.Can().OwnMachines {
		return nil
	}
	// The same list in another order would only cost the node its container.
	replace := func(saved *[]string, given []string) {
		if !slices.Equal(slices.Sorted(slices.Values(*saved)), slices.Sorted(slices.Values(given))) {
			*saved = slices.Clone(given)
		}
	}
	if s.Ports.Source >= least {
		replace(&p.Ports, onListenAddress(p, s.Ports.Value))
	}
	if s.Mounts.Source >= least {
		replace(&p.Mounts, s.Mounts.Value)
	}
	if s.MountHome.Source >= least {
		if err := s.mountHome(p); err != nil {
			return err
		}
	}
	return checkSharing(p)
}

// mountHome is --mount, which shares the user's home folder if nothing else is shared.
func (s Start) mountHome(p *profile.Profile) error {
	home, err := ParseMount("~:/minikube-host")
	switch {
	case s.MountHome.Value && len(p.Mounts) == 0:
		p.Mounts = []string{home.String()}
		return err
	case !s.MountHome.Value && len(s.Mounts.Value) == 0:
		p.Mounts = slices.DeleteFunc(p.Mounts, func(mount string) bool { return mount == home.String() })
	}
	return nil
}

// checkSharing refuses a port or a mount point that is asked for twice. It forgets the picked ports that are of no more use.
func checkSharing(p *profile.Profile) error {
	var fixed []Port
	picked := map[string]Port{}
	for _, index := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq([]int{0}, maps.Keys(p.ByNode))))) {
		points := slices.Sorted(slices.Values(MountPoints(p.MountsOf(index))))
		for i := 1; i < len(points); i++ {
			if points[i] == points[i-1] {
				return fault.BadValue.New("%s is given twice", points[i])
			}
		}
		mappings, err := Mappings(p, index)
		if err != nil {
			return err
		}
		for _, m := range mappings {
			if _, twice := picked[m.Pick]; twice || m.Pick == "" && slices.ContainsFunc(fixed, m.Overlaps) {
				return fault.BadValue.New("%s is given twice", m.HostSide())
			} else if m.Pick == "" {
				fixed = append(fixed, m.Port)
			} else {
				picked[m.Pick] = m.Port
			}
		}
	}
	maps.DeleteFunc(p.Picked, func(key string, _ int) bool {
		port, asked := picked[key]
		return !asked || slices.ContainsFunc(fixed, port.Overlaps)
	})
	return nil
}
