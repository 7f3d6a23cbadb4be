package apply

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const (
	// configAnnotation on a pod template changes with the ConfigMaps and Secrets
	// that the pod reads, which makes its workload roll.
	configAnnotation = "dozekube.io/config"
	// digestAnnotation changes with the object's rendering.
	digestAnnotation = "dozekube.io/digest"
)

// templatePaths says where each kind of workload keeps its pod's metadata and spec.
var templatePaths = map[schema.GroupKind][]string{
	kindPod:                         {},
	{Kind: "ReplicationController"}: {"spec", "template"},
	kindDeployment:                  {"spec", "template"},
	kindDaemonSet:                   {"spec", "template"},
	kindStatefulSet:                 {"spec", "template"},
	kindReplicaSet:                  {"spec", "template"},
	kindJob:                         {"spec", "template"},
	kindCronJob:                     {"spec", "jobTemplate", "spec", "template"},
}

// Stamp holds what is added to an addon's manifests before they are applied.
type Stamp struct {
	Addon string
	// AutoPause is the value of layout.AutoPauseLabel for pods that set none, or "".
	AutoPause string
	// Key goes into every digest, so that a weak secret cannot be guessed from one.
	Key string
}

// Apply labels and annotates the objects in place, and returns a digest of them all.
func (s Stamp) Apply(all []*Object) string {
	position := make(map[identity]int, len(all))
	for i, o := range all {
		position[identity{kindOf(o), namespaceOf(o), o.GetName()}] = i
		child(o.Object, "metadata", "labels")[layout.AddonLabel] = s.Addon
		if kindOf(o) == kindSecret {
			encodeStringData(o)
		}
	}
	for _, o := range all {
		path, ok := templatePaths[kindOf(o)]
		if !ok {
			continue
		}
		template := child(o.Object, path...)
		labels := child(template, "metadata", "labels")
		labels[layout.AddonLabel] = s.Addon
		if _, chosen := labels[layout.AutoPauseLabel]; !chosen && s.AutoPause != "" {
			labels[layout.AutoPauseLabel] = s.AutoPause
		}
		if config := configOf(template["spec"], namespaceOf(o), all, position); len(config) > 0 {
			child(template, "metadata", "annotations")[configAnnotation] = s.digest(config)
		}
	}
	for _, o := range all {
		digest := s.digest(o.Object)
		child(o.Object, "metadata", "annotations")[digestAnnotation] = digest
	}
	return s.digest(all)
}

// encodeStringData does the server's job for it. Server-side apply does not track
// the keys that come from stringData, so one that an addon drops would stay.
func encodeStringData(secret *Object) {
	plain, _ := secret.Object["stringData"].(map[string]any)
	for key, value := range plain {
		// Anything but text is left for the server to refuse.
		if value, ok := value.(string); ok {
			child(secret.Object, "data")[key] = base64.StdEncoding.EncodeToString([]byte(value))
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(secret.Object, "stringData")
	}
}

func (s Stamp) digest(v any) string {
	mac := hmac.New(sha256.New, []byte(s.Key))
	_ = json.NewEncoder(mac).Encode(v) // The value was decoded from JSON.
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// configOf returns the content of those of the addon's ConfigMaps and Secrets that a pod spec reads.
func configOf(spec any, namespace string, all []*Object, position map[identity]int) []any {
	used := map[schema.GroupKind][]string{}
	collectConfig(spec, used)
	var read []int
	for kind, names := range used {
		for _, name := range names {
			if i, ok := position[identity{kind, namespace, name}]; ok {
				read = append(read, i)
			}
		}
	}
	slices.Sort(read)
	var content []any
	for _, i := range slices.Compact(read) {
		content = append(content, all[i].Object["data"], all[i].Object["binaryData"])
	}
	return content
}

// configFields are the fields of a pod spec that refer to a ConfigMap or a
// Secret: in volumes, projected volumes, env and envFrom.
var configFields = map[string]schema.GroupKind{
	"configMap": kindConfigMap, "configMapRef": kindConfigMap, "configMapKeyRef": kindConfigMap,
	"secret": kindSecret, "secretRef": kindSecret, "secretKeyRef": kindSecret,
}

func collectConfig(node any, used map[schema.GroupKind][]string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			collectConfig(item, used)
		}
	case map[string]any:
		for field, value := range node {
			kind, refers := configFields[field]
			if ref, ok := value.(map[string]any); ok && refers {
				used[kind] = append(used[kind], text(ref, "name"), text(ref, "secretName"))
			}
			collectConfig(value, used)
		}
	}
}

// child returns the map at a path, and makes it if it is missing or null.
func child(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		next, ok := fields[name].(map[string]any)
		if !ok {
			next = map[string]any{}
			fields[name] = next
		}
		fields = next
	}
	return fields
}

// DropDigest removes the annotation that changes with everything else, and so is noise in a diff.
func DropDigest(o *Object) {
	annotations := child(o.Object, "metadata", "annotations")
	if delete(annotations, digestAnnotation); len(annotations) == 0 {
		delete(child(o.Object, "metadata"), "annotations")
	}
}
