package patches

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const pkiDir = "/etc/kubernetes/pki"

func leaveOut() *fault.Error { return cannot().Next("Leave it out.") }

func withoutDNS() *fault.Error {
	return cannot().Next("Leave it out, and afterwards run: dozekube addons disable coredns")
}

// clusterFields are those of a ClusterConfiguration.
func (t *translation) clusterFields(from origin) section {
	start := t.start
	component := func(name spec.Component, more section) reader {
		s := section{"extraArgs": flags(from, name, &t.shared, t.setFlag), "extraVolumes": t.volumes(from, name), "extraEnvs": only(cannot().Next("Use %s instead.", "extraArgs"))}
		maps.Copy(s, more)
		return s.read
	}
	dnsImage := only(cannot().Next("Leave it out, and afterwards run: dozekube addons enable coredns --images CoreDNS=IMAGE"))
	return section{
		"apiServer":         component(spec.APIServer, section{"certSANs": t.certificateNames(from), "timeoutForControlPlane": harmless}),
		"controllerManager": component(spec.ControllerManager, nil),
		"scheduler":         component(spec.Scheduler, nil),
		"etcd": section{
			"local": component(spec.Etcd, section{
				"dataDir": t.etcdFolder(from), "imageRepository": harmless, "imageTag": only(leaveOut()),
				"serverCertSANs": only(leaveOut()), "peerCertSANs": only(leaveOut()),
			}),
			"external": only(leaveOut()),
		}.read,
		"networking": section{
			"serviceSubnet": parsed(from, &start.ServiceCIDR, spec.ParseServiceRange),
			"podSubnet":     parsed(from, &start.PodCIDR, spec.ParsePodRange),
			"dnsDomain":     parsed(from, &start.DNSDomain, spec.ParseDomain),
		}.read,
		"dns": section{"type": only(leaveOut(), "CoreDNS"), "disabled": only(withoutDNS()), "imageRepository": dnsImage, "imageTag": dnsImage}.read,
		"proxy": section{"disabled": as("true, false", func(off bool) error {
			if off {
				return t.setProxyMode(from, spec.ProxyNone)
			}
			return nil
		})}.read,
		"imageRepository": parsed(from, &start.Tuning.ImageRepository, spec.ParseImageRepository),
		"clusterName": func(v any) error {
			return t.shared.set(from, spec.Extra{Component: spec.ControllerManager, Key: "cluster-name", Value: fmt.Sprint(v)})
		},
		"kubernetesVersion":           only(cannot().Next("Use %s instead.", "--image kindest/node:VERSION"), start.KubernetesVersion.Value),
		"controlPlaneEndpoint":        only(cannot().Next("Use %s instead.", "apiServer.certSANs")),
		"certificatesDir":             only(leaveOut(), pkiDir),
		"featureGates":                only(cannot().Next("These are kubeadm's own gates. Put those of Kubernetes under featureGates at the top of the file.")),
		"encryptionAlgorithm":         only(leaveOut(), "ECDSA-P256"),
		"certificateValidityPeriod":   only(leaveOut()),
		"caCertificateValidityPeriod": only(leaveOut()),
	}
}

// setFlag is for a flag of the control plane. Some have keys of their own in the file.
func (t *translation) setFlag(from origin, e spec.Extra) error {
	switch name := e.Name(); {
	case name == "apiserver.service-cluster-ip-range":
		return parsed(from, &t.start.ServiceCIDR, spec.ParseServiceRange)(e.Value)
	case name == "apiserver.secure-port":
		return at(e.Key, apiPort()(e.Value))
	case strings.HasPrefix(name, "controller-manager.node-cidr-mask-size") && !t.cluster.Networking.DisableDefaultCNI:
		return at(e.Key, fault.BadFile.New("the built-in pod network gives each node its range").Next("Leave it out, or set networking.disableDefaultCNI and install a CNI plugin."))
	}
	return t.shared.set(from, e)
}

func apiPort() reader {
	return only(cannot().Next("Use %s instead.", "networking.apiServerPort"), "6443")
}

func (t *translation) volumes(from origin, component spec.Component) reader {
	type volume struct {
		Name, HostPath, MountPath, PathType string
		ReadOnly                            bool
	}
	return as("- {name: NAME, hostPath: PATH, mountPath: PATH}", func(list []volume) error {
		e := spec.Extra{Component: component, Key: spec.VolumeKey}
		if !from.appends {
			t.shared.take(e.Name())
		}
		for _, v := range list {
			e.Value = spec.Mount{Host: v.HostPath, Node: v.MountPath, ReadOnly: v.ReadOnly}.String()
			if err := t.shared.set(origin{from.place, true}, e); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *translation) certificateNames(from origin) reader {
	return as("[NAME, ADDRESS]", func(list []string) error {
		for _, text := range list {
			name, err := spec.ParseCertificateName(text)
			if err != nil {
				return err
			}
			names := &t.start.Tuning.APIServerNames
			extend(names, from.place, name)
			names.Value = slices.Compact(slices.Sorted(slices.Values(names.Value)))
		}
		return nil
	})
}

// etcdFolder knows the one reason to move it that does not concern where the data lies: in kind's /tmp, etcd waits for no disk.
func (t *translation) etcdFolder(from origin) reader {
	const flag = "unsafe-no-fsync"
	return func(v any) error {
		folder := path.Clean(fmt.Sprint(v))
		if layout.Within(folder, "/tmp", "/run", "/dev/shm") && !layout.Within(folder, t.nodes[0].mountPoints()...) {
			return t.shared.set(from, spec.Extra{Component: spec.Etcd, Key: flag, Value: "true"})
		}
		return only(cannot().Next("Leave it out. To spare etcd the wait for the disk, give it the flag %s.", flag), "/var/lib/etcd")(v)
	}
}

func (n *node) mountPoints() (points []string) {
	for _, mount := range n.ExtraMounts {
		points = append(points, path.Clean(mount.ContainerPath))
	}
	return points
}

// mountedKeys is for the files that kubeadm would take in place of making its own.
func (t *translation) mountedKeys() error {
	const key = pkiDir + "/sa.key"
	n := t.nodes[0]
	for i, point := range n.mountPoints() {
		from := origin{place: fmt.Sprintf("%sextraMounts[%d]", n.place, i)}
		name, _ := strings.CutPrefix(strings.TrimSuffix(point, path.Ext(point)), pkiDir+"/")
		switch {
		case point == key:
			for _, e := range []spec.Extra{
				{Component: spec.APIServer, Key: "service-account-key-file", Value: key},
				{Component: spec.APIServer, Key: "service-account-signing-key-file", Value: key},
				{Component: spec.ControllerManager, Key: "service-account-private-key-file", Value: key},
			} {
				if err := t.shared.set(from, e); err != nil {
					return err
				}
			}
		case layout.Within(pkiDir+"/etcd", point),
			slices.Contains([]string{".crt", ".key"}, path.Ext(point)) && slices.Contains(strings.Fields("ca apiserver front-proxy-ca etcd/ca"), name):
			return at(from.place, fault.BadFile.New("a cluster makes its own certificates, and takes none from %s", point).
				Next("Mount your files one by one under other names, and name them in extraArgs."))
		}
	}
	return nil
}
