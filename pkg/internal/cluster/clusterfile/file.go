// Package clusterfile reads and writes the file that describes a cluster. Its
// keys are one more source of the settings of `start`, and its addons become a
// change like that of any other command.
package clusterfile

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/node/ssh"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// APIVersion is the format that this release reads and writes.
const APIVersion = "dozekube.io/v1"

// Cluster is the content of a cluster file. A field with a flag tag takes what
// that flag takes, and one with a path tag starts with a path on this machine.
type Cluster struct {
	APIVersion        string `yaml:"apiVersion"`
	Name              Text   `yaml:"name,omitempty" flag:"profile"`
	ContextName       Text   `yaml:"contextName,omitempty" flag:"context-name"`
	NodePrefix        Text   `yaml:"nodePrefix,omitempty" flag:"node-prefix"`
	KubernetesVersion Text   `yaml:"kubernetesVersion,omitempty" flag:"kubernetes-version"`
	Driver            Text   `yaml:"driver,omitempty" flag:"driver"`
	Nodes             Nodes  `yaml:"nodes,omitempty" flag:"nodes"`
	CPUs              Text   `yaml:"cpus,omitempty" flag:"cpus"`
	Memory            Text   `yaml:"memory,omitempty" flag:"memory"`
	Isolated          Text   `yaml:"isolated,omitempty" flag:"isolated"`
	Ports             []Text `yaml:"ports,omitempty" flag:"ports"`
	Mounts            []Text `yaml:"mounts,omitempty" flag:"mount-string" path:""`

	SSHIPAddress Text `yaml:"sshIPAddress,omitempty" flag:"ssh-ip-address"`
	SSHPort      Text `yaml:"sshPort,omitempty" flag:"ssh-port"`
	SSHUser      Text `yaml:"sshUser,omitempty" flag:"ssh-user"`
	SSHKey       Text `yaml:"sshKey,omitempty" flag:"ssh-key" path:""`

	IPFamily              Text    `yaml:"ipFamily,omitempty" flag:"ip-family"`
	PodNetworkCIDR        Text    `yaml:"podNetworkCIDR,omitempty" flag:"pod-network-cidr"`
	ServiceClusterIPRange Text    `yaml:"serviceClusterIPRange,omitempty" flag:"service-cluster-ip-range"`
	DNSDomain             Text    `yaml:"dnsDomain,omitempty" flag:"dns-domain"`
	DNSSearch             []Text  `yaml:"dnsSearch,omitempty" flag:"dns-search"`
	CNI                   Text    `yaml:"cni,omitempty" flag:"cni"`
	Network               Text    `yaml:"network,omitempty" flag:"network"`
	ListenAddress         Text    `yaml:"listenAddress,omitempty" flag:"listen-address"`
	APIServerPort         Text    `yaml:"apiServerPort,omitempty" flag:"apiserver-port"`
	APIServerHostPort     Text    `yaml:"apiServerHostPort,omitempty" flag:"apiserver-host-port"`
	APIServerIPs          []Text  `yaml:"apiServerIPs,omitempty" flag:"apiserver-ips"`
	APIServerNames        []Text  `yaml:"apiServerNames,omitempty" flag:"apiserver-names"`
	ExtraConfig           []Extra `yaml:"extraConfig,omitempty" flag:"extra-config"`
	FeatureGates          []Text  `yaml:"featureGates,omitempty" flag:"feature-gates"`
	InsecureRegistries    []Text  `yaml:"insecureRegistries,omitempty" flag:"insecure-registry"`
	RegistryMirrors       []Text  `yaml:"registryMirrors,omitempty" flag:"registry-mirror"`
	ImageRepository       Text    `yaml:"imageRepository,omitempty" flag:"image-repository"`

	AutoPause         Text `yaml:"autoPause,omitempty" flag:"auto-pause"`
	AutoPauseInterval Text `yaml:"autoPauseInterval,omitempty" flag:"auto-pause-interval"`

	Images []Image          `yaml:"images,omitempty" doc:"Images to load before the addons start: names, archives, or folders to build."`
	Addons map[string]Addon `yaml:"addons,omitempty" doc:"Addons to enable, by name. One that is taken off the list is disabled."`
}

// Addon is one entry of addons.
type Addon struct {
	Enabled     *bool                `yaml:"enabled,omitempty" doc:"false turns the addon off."`
	Source      Text                 `yaml:"source,omitempty" doc:"What addons add takes: a folder, a git URL, a chart, a kustomization or a manifest."`
	Repo        Text                 `yaml:"repo,omitempty" doc:"URL of the repository that has the chart."`
	Version     Text                 `yaml:"version,omitempty" doc:"Chart version or git reference."`
	Namespace   Text                 `yaml:"namespace,omitempty" doc:"Namespace to install into, for a source that has no addon.yaml."`
	Settings    map[string]yaml.Node `yaml:"settings,omitempty" doc:"The addon's settings."`
	Images      map[string]Text      `yaml:"images,omitempty" doc:"Images to use in place of the addon's own."`
	ValuesFiles []Text               `yaml:"valuesFiles,omitempty" doc:"Files of values for the addon's chart. A later one wins, and values wins over them all."`
	Values      yaml.Node            `yaml:"values,omitempty" doc:"Values for the addon's chart. Any of them may be {fromEnv: NAME} or {fromFile: PATH}."`
	Content     Text                 `yaml:"content,omitempty" doc:"In place of a source, the addon's folder as a zip archive in base64, which profile export writes."`
}

// Text is a single value as it is spelt, so that 1.30 and no stay those very characters.
type Text string

// MarshalYAML leaves the quotes off a number and a switch.
func (t Text) MarshalYAML() (any, error) {
	text := string(t)
	if n, err := strconv.Atoi(text); err == nil && strconv.Itoa(n) == text {
		return n, nil
	}
	if text == "true" || text == "false" {
		return text == "true", nil
	}
	return text, nil
}

// File is a cluster file that has been read.
type File struct {
	Cluster
	// name is as the user gave it, and dir is the absolute folder that paths start from.
	name, dir string
	root      *yaml.Node
	// secrets are what its references have led to so far.
	secrets []string
	images  []profile.Image
	byNode  []profile.NodeSettings
}

// Read reads the file of this name, or stdin for "-".
func Read(name string, stdin io.Reader) (*File, error) {
	var data []byte
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	if name == "-" {
		name = "stdin"
		data, err = textfile.Decode(name, stdin)
	} else {
		data, err = textfile.Read(name)
	}
	if err != nil {
		return nil, err
	}
	f := &File{name: name, dir: dir}
	if f.root, err = textfile.ParseYAML(name, data); err != nil {
		return nil, err
	}
	// The version comes first: another format's keys are not mistakes.
	if _, version := child(f.root, "apiVersion"); version != nil && version.Value != APIVersion {
		return nil, f.at(badVersion(), "apiVersion")
	}
	if err := textfile.Unmarshal(name, data, &f.Cluster); err != nil {
		return nil, err
	}
	if f.APIVersion != APIVersion {
		return nil, f.at(badVersion())
	}
	return f, cmp.Or(f.readNodes(), f.readImages(), f.readExtras())
}

func badVersion() error {
	return fault.BadFile.New("expected %s", "apiVersion: "+APIVersion).Next("Start the file with that line. If a newer release wrote the file, upgrade dozekube.")
}

// Setting is what a file says in place of a flag.
type Setting struct {
	// Label names the file, the line and the key.
	Label string
	// Texts has one item, unless the flag can be repeated.
	Texts []string
}

// Setting returns nil if the file leaves a flag out. f may be nil.
func (f *File) Setting(flag string) *Setting {
	if f == nil {
		return nil
	}
	for field, v := range reflect.ValueOf(f.Cluster).Fields() {
		if field.Tag.Get("flag") != flag || v.IsZero() {
			continue
		}
		s := &Setting{Label: fmt.Sprintf("%s:%d: %s", f.name, f.line(keyOf(field)), keyOf(field)), Texts: textsOf(v)}
		if _, isPath := field.Tag.Lookup("path"); isPath {
			for i, text := range s.Texts {
				s.Texts[i] = f.resolve(text)
			}
		}
		return s
	}
	return nil
}

// Flags names the flags that the file stands in for.
func (f *File) Flags() (flags []string) {
	for field, v := range reflect.ValueOf(f.Cluster).Fields() {
		if flag := field.Tag.Get("flag"); flag != "" && !v.IsZero() {
			flags = append(flags, flag)
		}
	}
	return flags
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return key
}

func textsOf(v reflect.Value) (texts []string) {
	if v.Kind() != reflect.Slice {
		return []string{fmt.Sprint(v)}
	}
	for _, item := range v.Seq2() {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

// resolve makes a text that starts with a path start with an absolute one. It cleans
// nothing, as what follows the path may be no part of it.
func (f *File) resolve(text string) string {
	if strings.HasPrefix(filepath.ToSlash(text), "~/") {
		return ssh.ExpandHome("~") + text[1:]
	}
	if text == "" || filepath.IsAbs(text) || text[0] == ':' || strings.HasPrefix(text, "~:") {
		return text
	}
	return f.dir + string(filepath.Separator) + strings.TrimPrefix(text, "./")
}

// at gives an error the place of a key.
func (f *File) at(err error, keys ...string) error { return textfile.At(f.name, f.line(keys...), err) }

func (f *File) line(keys ...string) int { return lineIn(f.root, keys...) }

// lineIn is the line of the last of the nested keys that a value has.
func lineIn(n *yaml.Node, keys ...string) int {
	line := n.Line
	for _, name := range keys {
		var key *yaml.Node
		if key, n = child(n, name); n == nil {
			break
		}
		line = key.Line
	}
	return line
}

func child(n *yaml.Node, name string) (key, value *yaml.Node) {
	if n.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(n.Content, 2) {
			if pair[0].Value == name {
				return pair[0], pair[1]
			}
		}
	}
	return nil, nil
}
