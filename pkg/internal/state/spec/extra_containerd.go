package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// containerd's plugins for Kubernetes. Version 2 of its configuration has all their settings under CRIPlugin.
const (
	CRIPlugin     = "io.containerd.grpc.v1.cri"
	ImagesPlugin  = "io.containerd.cri.v1.images"
	RuntimePlugin = "io.containerd.cri.v1.runtime"
)

const containerdFields = `cgroup debug disabled_plugins grpc imports metrics oom_score plugins proxy_plugins required_plugins
	root state stream_processors temp timeouts ttrpc version`

// containerdFixed has the settings that dozekube relies on, each with the one value that it takes, if any.
var containerdFixed = map[string]string{
	"version": "3", "root": "", "state": "/run/containerd", "grpc.address": "/run/containerd/containerd.sock",
	`plugins."` + ImagesPlugin + `".snapshotter`:             "overlayfs",
	`plugins."` + ImagesPlugin + `".discard_unpacked_layers`: "false",
	`plugins."` + ImagesPlugin + `".use_local_image_pull`:    "true",
}

// fitContainerd checks a setting, and moves one of version 2 to its place in version 3.
func fitContainerd(e Extra) (Extra, error) {
	path := e.Path()
	if err := checkField(Containerd, path[0], containerdFields); err != nil {
		return e, err
	}
	if _, isTable := e.Field().(map[string]any); isTable || path[0] == "plugins" && len(path) < 3 {
		return e, fault.BadValue.New("%s is a table", e.Key).Next("Set each of its keys on its own.")
	}
	if path[0] == "plugins" && (path[1] == CRIPlugin || path[1] == "cri") {
		if path = append([]string{"plugins"}, criPlace(path[2:])...); slices.Equal(path[2:], []string{"cni", "bin_dir"}) {
			e = FieldExtra(Containerd, []string{"plugins", RuntimePlugin, "cni", "bin_dirs"}, []any{e.Field()})
		} else {
			e.Key = FieldKey(path...)
		}
	}
	if only, fixed := containerdFixed[e.Key]; fixed && (only == "" || e.Value != only) {
		return e, fault.BadValue.New("%s cannot be set on its own", e.Key).Next("Leave it out: the node's images and snapshots depend on it.")
	}
	if rest, ok := e.InRegistry(); ok {
		return e, checkRegistry(e, rest)
	}
	return e, nil
}

// criPlace is the plugin and the path that version 3 has for a path in the CRI plugin of version 2.
func criPlace(path []string) []string {
	among := func(word, words string) bool { return slices.Contains(strings.Fields(words), word) }
	switch {
	case path[0] == "sandbox_image":
		return []string{ImagesPlugin, "pinned_images", "sandbox"}
	case among(path[0], "registry image_decryption max_concurrent_downloads image_pull_progress_timeout image_pull_with_sync_fs stats_collect_period"):
		return append([]string{ImagesPlugin}, path...)
	case among(path[0], "disable_tcp_service stream_server_address stream_server_port stream_idle_timeout enable_tls_streaming x509_key_pair_streaming"):
		return append([]string{CRIPlugin}, path...)
	case len(path) == 2 && path[0] == "containerd" && among(path[1], "snapshotter disable_snapshot_annotations discard_unpacked_layers"):
		return []string{ImagesPlugin, path[1]}
	case path[len(path)-1] == "sandbox_mode":
		return slices.Concat([]string{RuntimePlugin}, path[:len(path)-1], []string{"sandboxer"})
	}
	return append([]string{RuntimePlugin}, path...)
}

// InRegistry is the path of one of containerd's settings below its table for registries.
func (e Extra) InRegistry() (path []string, ok bool) {
	if path = e.Path(); e.Component != Containerd || len(path) < 3 || !slices.Equal(path[:3], []string{"plugins", ImagesPlugin, "registry"}) {
		return nil, false
	}
	return path[3:], true
}

// registryKeys are all that the table has. HOST and NAME stand for any.
const registryKeys = `config_path headers.NAME mirrors.HOST.endpoint
	configs.HOST.auth.username configs.HOST.auth.password configs.HOST.auth.auth configs.HOST.auth.identitytoken
	configs.HOST.tls.insecure_skip_verify configs.HOST.tls.ca_file configs.HOST.tls.cert_file configs.HOST.tls.key_file
	auths.HOST.username auths.HOST.password auths.HOST.auth auths.HOST.identitytoken`

func checkRegistry(e Extra, path []string) error {
	form := slices.Clone(path)
	if len(form) > 1 {
		if form[1] = "HOST"; form[0] == "headers" {
			form[1] = "NAME"
		}
	}
	key := strings.Join(form, ".")
	if err := checkField(Containerd, "registry."+key, "registry."+strings.Join(strings.Fields(registryKeys), " registry.")); err != nil {
		return err
	}
	if path[0] != "mirrors" && path[0] != "configs" {
		return nil
	}
	if u, ok := registryURL(path[1]); (!ok || !strings.EqualFold(u.Host, path[1])) && key+path[1] != "mirrors.HOST.endpoint*" {
		return notRegistry(path[1]).Next("Write the registry as it stands in the names of images, such as docker.io or localhost:5000.")
	}
	if _, isSwitch := e.Field().(bool); path[len(path)-1] == "insecure_skip_verify" && !isSwitch {
		return fault.BadValue.New("%q is not valid", e.Value).Next("Use one of: %s", "true, false")
	}
	for _, endpoint := range e.Items() {
		if _, ok := registryURL(endpoint); !ok && path[0] == "mirrors" {
			return notRegistry(endpoint).Next("Write a URL with no user or password, such as https://mirror.example.com.")
		}
	}
	return nil
}

// Items reads the value as a list of texts, or as the one text.
func (e Extra) Items() (items []string) {
	list, isList := e.Field().([]any)
	if !isList && e.Field() != nil {
		list = []any{e.Field()}
	}
	for _, item := range list {
		items = append(items, fmt.Sprint(item))
	}
	return items
}

// isLogin holds for a registry's user, password or token, which is text whatever it looks like.
func (e Extra) isLogin() bool {
	path := e.Path()
	return e.Component == Containerd && slices.Contains(path, "registry") &&
		(slices.Contains(path, "auths") || len(path) > 1 && path[len(path)-2] == "auth")
}
