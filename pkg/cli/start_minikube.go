package cli

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// furtherFlag is the annotation of a flag that help shows last.
const furtherFlag = "further"

// chinaRepository is the one that minikube takes for --image-mirror-country=cn.
const chinaRepository = "registry.cn-hangzhou.aliyuncs.com/google_containers"

// otherNames maps further names of a flag or a config key to its own.
var otherNames = map[string]string{"vm-driver": "driver", "apiserver-name": "apiserver-names", "EmbedCerts": "embed-certs"}

func ownName(name string) string {
	if own, ok := otherNames[name]; ok {
		return own
	}
	return name
}

// addMinikubeFlags gives start the flags that few need but scripts for minikube pass.
func addMinikubeFlags(cmd *cobra.Command) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringArray("extra-config", nil, i18n.T("Flag for a component of Kubernetes, such as kubelet.max-pods=50"))
	flags.StringSlice("feature-gates", nil, i18n.T("Feature gates for all components, as NAME=true"))
	flags.StringSlice("insecure-registry", nil, i18n.T("Registries to pull from with plain HTTP or an unchecked certificate"))
	flags.StringSlice("registry-mirror", nil, i18n.T("Mirrors to try before Docker Hub"))
	flags.String("image-repository", "", i18n.T("Repository with copies of the images of registry.k8s.io"))
	flags.String("image-mirror-country", "", i18n.T("cn for an image repository in mainland China"))
	flags.StringSlice("apiserver-ips", nil, i18n.T("More addresses for the API server's certificate"))
	flags.StringSlice("apiserver-names", nil, i18n.T("More names for the API server's certificate"))
	flags.String("apiserver-port", strconv.Itoa(layout.APIPort), i18n.T("Port of the API server on its node"))
	flags.String("listen-address", "", i18n.T("Address of this machine on which to publish the API server and --ports"))
	flags.String("service-cluster-ip-range", layout.ServiceCIDR, i18n.T("Range of the Services' addresses, or one of each family"))
	flags.String("dns-domain", layout.DNSDomain, i18n.T("Domain of the Services' names"))
	flags.StringSlice("dns-search", nil, i18n.T("Search domains for nodes and pods in place of this machine's, or . for none"))
	flags.String("cni", "auto", i18n.T("auto for the built-in pod network, or false to install your own"))
	flags.String("wait", "", i18n.T("all to wait for every pod in kube-system too, or none to wait for no pod"))
	flags.Bool("force", false, i18n.T("Lower --cpus and --memory to what the machine has"))
	flags.Bool("mount", false, i18n.T("Without --mount-string, share your home folder as /minikube-host"))
	flags.Bool("embed-certs", true, i18n.T("Keep the certificates inside the kubeconfig, as is always done"))
	flags.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{furtherFlag: nil} })
	cmd.Flags().AddFlagSet(flags)
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { return pflag.NormalizedName(ownName(name)) })
}

// minikubeParsers is configParsers for the flags of addMinikubeFlags.
func minikubeParsers() map[string]configParse {
	return map[string]configParse{
		"extra-config": func(text string) (profile.Value, error) {
			return listFrom(spec.JoinExtras(splitList(text)), spec.ParseExtra)
		},
		"feature-gates":            listOf(spec.ParseFeatureGate),
		"insecure-registry":        listOf(spec.ParseInsecureRegistry),
		"registry-mirror":          listOf(spec.ParseRegistryMirror),
		"image-repository":         asTyped(notEmpty(spec.ParseImageRepository)),
		"image-mirror-country":     asTyped(notEmpty(parseCountry)),
		"apiserver-ips":            listOf(spec.ParseAddress),
		"apiserver-names":          listOf(spec.ParseCertificateName),
		"apiserver-port":           canonical(spec.ParseAPIPort),
		"listen-address":           canonical(spec.ParseAddress),
		"service-cluster-ip-range": canonical(spec.ParseServiceRange),
		podRangeFlag:               canonical(spec.ParsePodRange),
		"ip-family":                canonical(spec.ParseIPFamily),
		"dns-domain":               canonical(spec.ParseDomain),
		"dns-search":               listOf(spec.ParseSearchDomain),
		"cni":                      asTyped(notEmpty(parseOwnCNI)),
		"wait":                     asTyped(notEmpty(parseWaitFor)),
		"force":                    canonical(value.ParseBool),
		"mount":                    canonical(value.ParseBool),
		"embed-certs":              canonical(value.ParseBool),
	}
}

// readMinikubeFlags completes a request with the flags of addMinikubeFlags.
func readMinikubeFlags(r *settingReader, request *spec.Start) {
	request.Tuning = spec.Tuning{
		APIPort:            readSetting(r, "apiserver-port", spec.ParseAPIPort),
		ListenAddress:      readSetting(r, "listen-address", spec.ParseListenAddress),
		APIServerIPs:       readList(r, "apiserver-ips", spec.ParseAddress),
		APIServerNames:     readList(r, "apiserver-names", spec.ParseCertificateName),
		ExtraConfig:        readExtraConfig(r),
		FeatureGates:       readOrdered(r, "feature-gates", spec.ParseFeatureGate),
		DNSSearch:          readOrdered(r, "dns-search", spec.ParseSearchDomain),
		InsecureRegistries: readList(r, "insecure-registry", spec.ParseInsecureRegistry),
		RegistryMirrors:    readOrdered(r, "registry-mirror", spec.ParseRegistryMirror),
		ImageRepository:    readSetting(r, "image-repository", spec.ParseImageRepository),
	}
	repository, byCountry := &request.Tuning.ImageRepository, readSetting(r, "image-mirror-country", parseCountry)
	if byCountry.Source > repository.Source || byCountry.Source == repository.Source && repository.Value == "" && byCountry.Value != "" {
		*repository = byCountry
	}
	request.PodCIDR = readPodRange(r)
	request.ServiceCIDR = readSetting(r, "service-cluster-ip-range", spec.ParseServiceRange)
	request.DNSDomain = readSetting(r, "dns-domain", spec.ParseDomain)
	request.OwnCNI = readSetting(r, "cni", parseOwnCNI)
	request.Wait = readSetting(r, "wait", parseWaitFor)
	request.Force = readSwitch(r, "force")
	request.MountHome = readSwitch(r, "mount")
	noteDifferences(r, request.Tuning)
}

// noteDifferences says where a flag is honoured in another way than minikube's.
func noteDifferences(r *settingReader, tuning spec.Tuning) {
	if runtime := readSetting(r, "container-runtime", parseRuntime); runtime.Value == dockerRuntime {
		r.note(i18n.M("Nodes run containerd. To build images for them with Docker, run: eval $(dozekube docker-env)"))
	}
	if !readSwitch(r, "embed-certs").Value {
		r.note(i18n.M("The kubeconfig always holds its certificates itself."))
	}
	if cni, _ := r.app.setting(r.cmd, "cni"); slices.Contains(plainCNIs, strings.ToLower(cni)) {
		r.note(i18n.M("The built-in pod network takes the place of %s.", cni))
	}
	for _, entry := range tuning.InsecureRegistries.Value {
		if _, err := netip.ParsePrefix(entry); err == nil {
			r.note(i18n.M("Of %s, only that address, this machine and the nodes count as insecure, on ports 80, 443 and 5000. Name any other registry as HOST:PORT.", entry))
		}
	}
	if address := tuning.ListenAddress.Value; address.IsValid() && !address.IsLoopback() {
		r.note(i18n.M("Other machines can reach what is published on %s.", address))
	}
}

// extraTexts are the values of --extra-config as they were written.
func extraTexts(r *settingReader) ([]string, spec.Source) {
	texts, source := r.app.settingList(r.cmd, "extra-config")
	if !source.IsForThisCluster() {
		texts = spec.JoinExtras(texts)
	}
	return texts, source
}

// readPodRange also takes minikube's spelling, which is a setting of kubeadm.
func readPodRange(r *settingReader) spec.Given[layout.Ranges] {
	given := readSetting(r, podRangeFlag, spec.ParsePodRange)
	texts, source := extraTexts(r)
	for _, text := range texts {
		if e, err := spec.ParseExtra(text); err == nil && e.IsPodRange() && source >= given.Source {
			ranges, _ := spec.ParsePodRange(e.Value) // ParseExtra has read it.
			if source == given.Source && ranges != given.Value {
				r.fail(fault.BadValue.New("the pods' range is given as both %s and %s", given.Value, ranges))
			}
			given = spec.Given[layout.Ranges]{Value: ranges, Name: r.app.settingName("extra-config", source), Source: source}
		}
	}
	return given
}

func readExtraConfig(r *settingReader) spec.Given[[]string] {
	const name = "extra-config"
	texts, source := extraTexts(r)
	// An empty flag clears the saved list.
	list := parseList(r, name, slices.DeleteFunc(texts, func(text string) bool { return text == "" }), source, spec.ParseExtra)
	var kept []string
	for _, text := range list.Value {
		if e, _ := spec.ParseExtra(text); e.Component != spec.Kubeadm {
			kept = append(kept, text)
		} else if !e.IsPodRange() {
			r.note(noEffect(string(e.Component) + "." + e.Key))
		}
	}
	list.Value, r.app.extraConfig = kept, kept
	return list
}

func parseCountry(text string) (repository string, err error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "", "global":
		return "", nil
	case "cn":
		return chinaRepository, nil
	}
	return "", fault.BadValue.New("%q is not valid", text).Next("Use %s instead.", "--image-repository")
}

// plainCNIs do no more than the built-in network does.
var plainCNIs = []string{"bridge", "kindnet"}

func parseOwnCNI(text string) (bool, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if name == "" || name == "auto" || slices.Contains(plainCNIs, name) {
		return false, nil
	}
	builtIn, err := value.ParseBool(name)
	if err != nil {
		return false, fault.BadValue.New("dozekube does not install %s", text).
			Next("Start with --cni=false and apply the plugin's own manifest or chart. Or leave --cni out: the built-in network enforces NetworkPolicies.")
	}
	return !builtIn, nil
}

// parseWaitFor reads minikube's list of things to wait for. Most of them are always waited for.
func parseWaitFor(text string) (spec.Wait, error) {
	wait := spec.WaitUsable
	for _, word := range splitList(strings.ToLower(text)) {
		switch word {
		case "none", "false":
			wait = max(wait, spec.WaitLeast)
		case "all", "true", "system_pods", "apps_running", "extra":
			wait = spec.WaitSystemPods
		case "apiserver", "default_sa", "node_ready", "kubelet":
		default:
			return wait, fault.BadValue.New("%q is not valid", word).
				Next("Use one of: %s", "all, none, apiserver, system_pods, default_sa, apps_running, node_ready, kubelet, extra")
		}
	}
	return wait, nil
}
