package helm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// Images lists the images that the objects name, each once: those of their containers, and those that
// an operator is told to run, by a custom resource or by its own flags and variables.
func Images(objects []*Object) []string {
	var refs []string
	for _, o := range objects {
		pod := podOf(o)
		for _, c := range slices.Concat(mapsAt(pod, "spec", "initContainers"), mapsAt(pod, "spec", "containers")) {
			if ref, _ := c["image"].(string); ref != "" {
				refs = append(refs, ref)
			}
			refs = append(refs, imagesGivenTo(c)...)
		}
		if isCustom(o) {
			refs = append(refs, imagesIn(o.Object["spec"])...)
		}
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}

// isCustom goes by the group, which for a custom resource has a dot and is not one of Kubernetes' own.
func isCustom(o *Object) bool {
	group := o.GroupVersionKind().Group
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// imagesGivenTo takes from a container's arguments and variables only what can be nothing but an image.
func imagesGivenTo(container map[string]any) (refs []string) {
	command, _ := container["command"].([]any)
	args, _ := container["args"].([]any)
	given := slices.Concat(command, args)
	for _, variable := range mapsAt(container, "env") {
		given = append(given, variable["value"])
	}
	for _, item := range given {
		text, _ := item.(string)
		ref := text[strings.LastIndexByte(text, '=')+1:]
		if named, err := reference.ParseNamed(ref); err == nil && !reference.IsNameOnly(named) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// imagesIn finds the fields whose names say that they hold an image, at any depth.
func imagesIn(value any) (refs []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			refs = append(refs, imagesIn(item)...)
		}
	case map[string]any:
		for key, inner := range value {
			if key == "image" || key == "imageName" || strings.HasSuffix(key, "Image") {
				if ref := imageOf(inner); ref != "" {
					refs = append(refs, ref)
					continue
				}
			}
			refs = append(refs, imagesIn(inner)...)
		}
	}
	return refs
}

// imageOf reads a reference, or a map of its parts. It returns "" for anything else.
func imageOf(value any) string {
	ref, _ := value.(string)
	if parts, ok := value.(map[string]any); ok {
		part := func(key string) string {
			text, _ := parts[key].(string)
			return text
		}
		if ref = cmp.Or(part("repository"), part("name")); ref == "" {
			return ""
		}
		ref = strings.TrimPrefix(part("registry")+"/"+ref, "/")
		ref = strings.TrimSuffix(ref+":"+part("tag"), ":")
		ref = strings.TrimSuffix(ref+"@"+part("digest"), "@")
	}
	if _, err := reference.ParseNormalizedNamed(ref); err != nil {
		return ""
	}
	return ref
}
