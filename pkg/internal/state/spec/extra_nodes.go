package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// The user counts nodes by their places in the list, from 1. A profile's extras count by index, from 1 too,
// so that a node keeps its settings when an earlier one is deleted. The two differ only then.

// cutNode takes the @N off the component at the start of a text. The number is 0 without one, and negative for one that is not valid.
func cutNode(text string) (rest string, node int) {
	component, _, _ := strings.Cut(text, ".")
	name, number, found := strings.Cut(component, "@")
	if !found {
		return text, 0
	}
	if node, _ = strconv.Atoi(number); node < 1 {
		node = -1
	}
	return name + text[len(component):], node
}

// renumber leaves out the extras of a node whose new number is 0.
func renumber(extras []string, to func(node int) int) (changed []string) {
	for _, text := range extras {
		if rest, node := cutNode(text); node == 0 {
			changed = append(changed, text)
		} else if node = to(node); node != 0 {
			changed = append(changed, strings.Replace(rest, ".", "@"+strconv.Itoa(node)+".", 1))
		}
	}
	return changed
}

// byIndex gives extras as the user wrote them the numbers that the profile keeps.
func byIndex(p *profile.Profile, extras []string) []string {
	count := len(p.Nodes)
	for _, text := range extras {
		_, node := cutNode(text)
		count = max(count, node)
	}
	indexes := NodeIndexes(p, count)
	return renumber(extras, func(place int) int { return indexes[place-1] + 1 })
}

// ExtrasByPlace are the profile's extras as the user would write them for the nodes that it has.
func ExtrasByPlace(p *profile.Profile) []string {
	indexes := NodeIndexes(p, len(p.Nodes))
	return renumber(p.Tuning.ExtraConfig, func(node int) int {
		if node > indexes[len(indexes)-1]+1 && indexes[len(indexes)-1] < len(indexes) {
			return node // It waits for a node that is yet to be added.
		}
		return slices.Index(indexes, node-1) + 1
	})
}

// ExtrasOn are the extras that hold on the node with this index. Its own take the place of those for every node.
func ExtrasOn(t profile.Tuning, index int) ([]Extra, error) {
	var shared, own []Extra
	ownKeys := map[string]bool{}
	for _, text := range t.ExtraConfig {
		switch e, err := ParseExtra(text); {
		case err != nil:
			return nil, err
		case e.Node == 0:
			shared = append(shared, e)
		case e.Node == index+1:
			own, ownKeys[e.Name()] = append(own, e), true
		}
	}
	return append(slices.DeleteFunc(shared, func(e Extra) bool { return ownKeys[e.Name()] }), own...), nil
}
