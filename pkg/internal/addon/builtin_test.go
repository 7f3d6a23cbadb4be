package addon

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dozekube/dozekube/deploy"
)

// csiDriver mounts volumes for the kubelet, and so has to be privileged.
const csiDriver = "csi-hostpath-driver/csi-hostpath"

func builtIns(t *testing.T) []*Addon {
	t.Helper()
	cat := NewCatalog(deploy.Addons(), t.TempDir())
	var all []*Addon
	for _, name := range cat.Names() {
		a, err := cat.Get(name)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, a)
	}
	return all
}

// builtInPods returns the pod of each built-in workload, by its addon's name and its own.
func builtInPods(t *testing.T) map[string]corev1.PodSpec {
	t.Helper()
	pods := map[string]corev1.PodSpec{}
	for _, a := range builtIns(t) {
		objects, err := a.RenderManifests(a.sampleProfile())
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range objects {
			if fields, _ := podSpec(o); fields != nil {
				var pod corev1.PodSpec
				if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &pod, true); err != nil {
					t.Fatalf("%s: %v", o.GetName(), err)
				}
				pods[a.Name+"/"+o.GetName()] = pod
			}
		}
	}
	if len(pods) < 5 {
		t.Fatalf("found only %d workloads", len(pods))
	}
	return pods
}

func TestBuiltInAddonsPassLint(t *testing.T) {
	cat := NewCatalog(deploy.Addons(), t.TempDir())
	for _, name := range cat.Names() {
		_, problems := cat.lint(embeddedFolder(deploy.Addons(), name))
		for _, p := range problems {
			t.Error(p)
		}
	}
}

func TestBuiltInProbesAreFastThenCheap(t *testing.T) {
	for name, pod := range builtInPods(t) {
		for _, c := range pod.Containers {
			if name == csiDriver && (c.Name == "driver" || c.Name == "registrar") {
				continue // They serve only Unix sockets. The sidecars' probes pass once the driver answers.
			}
			if p := c.StartupProbe; p == nil || p.PeriodSeconds != 1 || p.FailureThreshold < 300 || p.InitialDelaySeconds != 0 {
				t.Errorf("%s needs a startup probe every second for 5 minutes, and has %v", name, p)
			}
			for _, p := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe} {
				if p != nil && (p.PeriodSeconds != 0 || p.InitialDelaySeconds != 0) {
					t.Errorf("%s changes the period or the delay of %v", name, p)
				}
			}
		}
	}
}

func TestBuiltInPodsHaveLeastPrivilege(t *testing.T) {
	is := func(b *bool, want bool) bool { return b != nil && *b == want }
	for name, pod := range builtInPods(t) {
		if name == csiDriver {
			continue
		}
		readOnly := name != "dashboard/dashboard"
		if pod.HostNetwork || pod.HostPID || pod.SecurityContext == nil || !is(pod.SecurityContext.RunAsNonRoot, true) {
			t.Errorf("%s shares the node's namespaces or may run as root", name)
		}
		for _, c := range pod.Containers {
			s := c.SecurityContext
			if s == nil || !is(s.AllowPrivilegeEscalation, false) || !is(s.ReadOnlyRootFilesystem, readOnly) ||
				s.Capabilities == nil || len(s.Capabilities.Drop) != 1 || s.Capabilities.Drop[0] != "ALL" {
				t.Errorf("%s: container %s keeps privileges: %v", name, c.Name, s)
			}
		}
	}
}

func TestBuiltInImagesArePinned(t *testing.T) {
	for _, a := range builtIns(t) {
		for key, ref := range a.Images {
			named, err := reference.ParseNamed(ref)
			if tagged, ok := named.(reference.Tagged); err != nil || !ok || !strings.Contains(tagged.Tag(), ".") {
				t.Errorf("%s: image %s is %q, not a full name with a version", a.Name, key, ref)
			}
		}
	}
}

func TestOnlyBuiltInTemplatesHaveActions(t *testing.T) {
	must(t, fs.WalkDir(deploy.Addons(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == SpecFile || strings.HasSuffix(name, ".tmpl") {
			return err
		}
		data, err := fs.ReadFile(deploy.Addons(), name)
		if strings.Contains(string(data), "{{") {
			t.Errorf("%s is not rendered, since its name does not end in .tmpl", name)
		}
		return err
	}))
}
