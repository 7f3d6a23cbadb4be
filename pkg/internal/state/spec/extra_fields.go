package spec

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// proxyFields and kubeletFields are those of a KubeProxyConfiguration and a KubeletConfiguration. The programs pass over any other in silence.
const (
	proxyFields = `bindAddress bindAddressHardFail clientConnection clusterCIDR configSyncPeriod conntrack detectLocal
	detectLocalMode enableProfiling featureGates healthzBindAddress iptables ipvs logging metricsBindAddress mode nftables
	nodePortAddresses oomScoreAdj portRange showHiddenMetricsForVersion`

	// address and port are left to the flags of those names.
	kubeletFields = `allowedUnsafeSysctls authentication authorization cgroupDriver cgroupRoot cgroupsPerQOS clientCertificateKeyAlgorithm
	clusterDNS clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxFiles containerLogMaxSize containerLogMaxWorkers
	containerLogMonitorInterval containerRuntimeEndpoint contentType cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy cpuManagerPolicyOptions
	cpuManagerReconcilePeriod crashLoopBackOff defaultPodSysctls enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
	enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery enforceNodeAllocatable eventBurst
	eventRecordQPS evictionHard evictionMaxPodGracePeriod evictionMinimumReclaim evictionPressureTransitionPeriod evictionSoft
	evictionSoftGracePeriod failCgroupV1 failSwapOn featureGates fileCheckFrequency hairpinMode healthzBindAddress healthzPort
	httpCheckFrequency imageGCHighThresholdPercent imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge
	imagePullCredentialsVerificationPolicy imageServiceEndpoint iptablesDropBit iptablesMasqueradeBit kernelMemcgNotification kubeAPIBurst
	kubeAPIQPS kubeReserved kubeReservedCgroup kubeletCgroups localStorageCapacityIsolation logging makeIPTablesUtilChains maxOpenFiles
	maxParallelImagePulls maxPods memoryManagerPolicy memoryReservationPolicy memorySwap memoryThrottlingFactor mergeDefaultEvictionSettings
	nodeLeaseDurationSeconds nodeStatusMaxImages nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podCIDR podLogsDir
	podPidsLimit podsPerCore preloadedImagesVerificationAllowlist protectKernelDefaults providerID qosReserved readOnlyPort registerNode
	registerWithTaints registryBurst registryPullQPS reservedMemory reservedSystemCPUs resolvConf rotateCertificates runOnce
	runtimeRequestTimeout seccompDefault serializeImagePulls serverCertificateKeyAlgorithm serverTLSBootstrap showHiddenMetricsForVersion
	shutdownGracePeriod shutdownGracePeriodByPodPriority shutdownGracePeriodCriticalPods singleProcessOOMKill staticPodPath staticPodURL
	staticPodURLHeader streamingConnectionIdleTimeout syncFrequency systemCgroups systemReserved systemReservedCgroup tlsCertFile
	tlsCipherSuites tlsCurvePreferences tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerPolicyOptions
	topologyManagerScope tracing userNamespaces volumePluginDir volumeStatsAggPeriod`
)

// keyStep is one step of a key. As in TOML, it needs quotes if it has other characters than those of a name.
var keyStep = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w-]+|"[^"=\x00-\x1f]+"`) })

// splitKey returns nil for a key that is not valid.
func splitKey(key string) []string {
	path := keyStep().FindAllString(key, -1)
	if strings.Join(path, ".") != key {
		return nil
	}
	for i, step := range path {
		path[i] = strings.Trim(step, `"`)
	}
	return path
}

// FieldKey spells the path of a field as the key of an Extra.
func FieldKey(path ...string) string {
	path = slices.Clone(path)
	for i, step := range path {
		if step == "" || keyStep().FindString(step) != step || step[0] == '"' {
			path[i] = `"` + step + `"`
		}
	}
	return strings.Join(path, ".")
}

// Path leads to the field that the extra sets.
func (e Extra) Path() []string { return splitKey(e.Key) }

// IsField tells a field of the component's configuration file from a flag.
func (e Extra) IsField() bool {
	top, _, _ := strings.Cut(e.Key, ".")
	return e.Component == KubeProxy || e.Component == Containerd || e.Component == Kubelet && slices.Contains(strings.Fields(kubeletFields), top)
}

// Field reads the value as YAML where it can, so that numbers, switches and lists keep their types. It is nil for null, which removes the field.
func (e Extra) Field() (v any) {
	if e.Value == "null" {
		return nil
	}
	exactNumbers := func(d *json.Decoder) *json.Decoder {
		d.UseNumber()
		return d
	}
	if e.isLogin() || yaml.Unmarshal([]byte(e.Value), &v, exactNumbers) != nil || v == nil {
		return e.Value
	}
	return v
}

// FieldExtra is the extra whose Field is v. It is yet to be checked, with ParseExtra.
func FieldExtra(component Component, path []string, v any) Extra {
	e := Extra{Component: component, Key: FieldKey(path...)}
	if text, ok := v.(string); ok && text == strings.TrimSpace(text) && !strings.ContainsFunc(text, unicode.IsControl) {
		if e.Value = text; e.Field() == v {
			return e
		}
	}
	text, _ := json.Marshal(v) // It was read from a file, and so has no type that JSON lacks.
	e.Value = string(text)
	return e
}

// CheckKubeletField accepts the name of a field at the top of the kubelet's configuration.
func CheckKubeletField(name string) error { return checkField(Kubelet, name, kubeletFields) }

func checkField(component Component, field, known string) error {
	if fields := strings.Fields(known); !slices.Contains(fields, field) {
		return unknown(fault.BadValue.New("the configuration of %s has no field %q", component, field), strings.ReplaceAll(field, "-", ""), fields)
	}
	return nil
}
