package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// foreignFlags are flags of minikube that dozekube does not act on. They are
// taken with a note, unless leaving them undone would give the user another cluster.
type foreignFlags struct {
	// names are separated by spaces. NAME/X has the short form -X.
	names    string
	isSwitch bool
	// instead is what to do in their place. If it is set, only the value in harmless is taken.
	instead, harmless string
}

var foreignGlobals = []foreignFlags{
	{names: "bootstrapper/b user vmodule stderrthreshold log_backtrace_at log_dir log_file log_file_max_size"},
	{names: "add_dir_header one_output rootless skip-audit skip_headers skip_log_headers", isSwitch: true},
}

var foreignStartFlags = []foreignFlags{
	{names: `disk-size cert-expiration cri-socket iso-url network-plugin preload-source trace uuid
		host-only-cidr host-only-nic-type nat-nic-type hyperkit-vpnkit-sock hyperkit-vsock-ports hyperv-external-adapter hyperv-virtual-switch
		kvm-network kvm-numa-count kvm-qemu-uri nfs-shares-root qemu-firmware-path socket-vmnet-client-path socket-vmnet-path
		mount-9p-version mount-gid mount-ip mount-msize mount-options mount-port mount-type mount-uid`},
	{names: `auto-update-drivers cache-images delete-on-failure disable-coredns-log disable-driver-mounts disable-metrics disable-optimizations
		dns-proxy force-systemd host-dns-resolver hyperv-use-external-switch interactive kvm-hidden native-ssh no-vtx-check preload rosetta`, isSwitch: true},

	{names: "vm kvm-gpu", isSwitch: true, harmless: "false", instead: ownMachine},
	{names: "base-image gpus/g", instead: ownMachine},
	{names: "extra-disks", harmless: "0", instead: ownMachine},
	{names: "nfs-share", instead: i18n.Mark("Share a folder with --mount-string HOST:NODE.")},
	{names: "subnet static-ip", instead: i18n.Mark("Read the node's address with dozekube ip. It stays the same from one start to the next.")},
	{names: "docker-env docker-opt", instead: i18n.Mark("Set HTTP_PROXY and HTTPS_PROXY for start itself, or use --registry-mirror and --insecure-registry.")},
	{names: "binary-mirror", instead: i18n.Mark("Set DOZEKUBE_MIRROR to a mirror of all downloads.")},
	{names: "namespace", harmless: "default", instead: i18n.Mark("After the start, run: kubectl config set-context --current --namespace NAME")},
	{names: "output/o", harmless: "text", instead: i18n.Mark("After the start, run: dozekube status -o json")},
	{names: "ha", isSwitch: true, harmless: "false", instead: i18n.Mark("A cluster has one control-plane node. Add workers with --nodes.")},
	{names: "install-addons", isSwitch: true, harmless: "true", instead: i18n.Mark("After the start, turn off what you do not want with: dozekube addons disable NAME")},
	{names: "no-kubernetes download-only", isSwitch: true, harmless: "false", instead: i18n.Mark("Start the cluster, then run dozekube pause or dozekube stop.")},
}

var ownMachine = i18n.Mark("Set up a machine or a VM with what you need, and use it with --driver=ssh.")

// foreignKeys are keys of minikube's config that are no flags, and have no meaning here.
var foreignKeys = strings.Fields(`WantUpdateNotification WantBetaUpdateNotification ReminderWaitPeriodInHours WantNoneDriverWarning
	WantVirtualBoxDriverWarning WantReportError WantReportErrorPrompt WantKubectlDownloadMsg ShowDriverDeprecationNotification
	ShowBootstrapperDeprecationNotification MaxAuditEntries`)

// foreignFlag is the annotation of a flag from addForeignFlags.
const foreignFlag = "foreign"

// addForeignFlags leaves alone a name that dozekube has a flag of its own for.
func addForeignFlags(flags *pflag.FlagSet, table []foreignFlags) {
	for _, row := range table {
		for word := range strings.FieldsSeq(row.names) {
			name, short, _ := strings.Cut(word, "/")
			switch {
			case flags.Lookup(name) != nil:
				continue
			case row.isSwitch:
				flags.BoolP(name, short, false, "")
			default:
				flags.StringP(name, short, "", "")
			}
			flag := flags.Lookup(name)
			flag.Hidden, flag.Annotations = true, map[string][]string{foreignFlag: {row.instead, row.harmless}}
		}
	}
}

// judgeForeignFlags refuses or notes the foreign flags that start is given. A variable
// is looked at only if it would change the cluster.
func judgeForeignFlags(r *settingReader) {
	r.cmd.Flags().VisitAll(func(f *pflag.Flag) {
		rule, ok := f.Annotations[foreignFlag]
		if !ok {
			return
		}
		instead, harmless := rule[0], rule[1]
		if instead == "" {
			if f.Changed {
				r.note(noEffect(spec.FromFlag.Label(f.Name)))
			}
			return
		}
		if text, source := r.app.setting(r.cmd, f.Name); source.Explicit() && text != "" && !strings.EqualFold(text, harmless) {
			r.fail(unsupported(source.Label(f.Name), instead))
		}
	})
}

// judgeForeignKey reports whether a config key is minikube's alone, and fails if its value cannot be passed over.
func judgeForeignKey(key, text string) (foreign bool, err error) {
	for _, row := range slices.Concat(foreignGlobals, foreignStartFlags) {
		if slices.ContainsFunc(strings.Fields(row.names), func(word string) bool { return strings.Split(word, "/")[0] == key }) {
			if row.instead != "" && text != "" && !strings.EqualFold(text, row.harmless) {
				err = unsupported(key, row.instead)
			}
			return true, err
		}
	}
	return slices.ContainsFunc(foreignKeys, func(known string) bool { return strings.EqualFold(known, key) }), nil
}

func unsupported(label, instead string) error {
	return fault.BadValue.New("%s is not supported", label).Next("%s", i18n.Marked(instead))
}

func noEffect(label string) i18n.Message { return i18n.M("%s has no effect in dozekube.", label) }
