// Command extract brings translations/*.json into step with the code. It keeps
// existing translations, drops stale keys and adds missing ones empty. Run it
// from the top of the repository, with `make translations`.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	keys, problems, err := collect(".")
	if err != nil {
		return err
	}
	paths, _ := filepath.Glob(filepath.Join("translations", "*.json"))
	for _, path := range paths {
		empty, err := update(path, keys)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %d messages, %d to translate\n", path, len(keys), empty)
	}
	return errors.Join(problems...)
}

// messages is the set of English texts to translate. The value says whether the text is a format.
type messages map[string]bool

func (m messages) add(text string, isFormat bool) {
	if hasWords(text) {
		m[text] = m[text] || isFormat
	}
}

// collect finds what the CLI can show: the text in its code, and the built-in addons' descriptions.
func collect(root string) (messages, []error, error) {
	found, problems, err := scan(root, "./cmd/dozekube")
	if err != nil {
		return nil, nil, err
	}
	catalog := addon.NewCatalog(deploy.Addons(), "")
	for _, name := range catalog.Names() {
		a, err := catalog.Get(name)
		if err != nil {
			return nil, nil, err
		}
		found.add(a.Description, false)
		for _, setting := range a.Settings {
			found.add(setting.Description, false)
		}
	}
	return found, problems, nil
}

func readCatalog(path string) (catalog i18n.Catalog, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return catalog, err
	}
	if err := json.Unmarshal(data, &catalog); err != nil {
		return catalog, fmt.Errorf("%s: %w", path, err)
	}
	return catalog, nil
}

func update(path string, keys messages) (empty int, err error) {
	catalog, err := readCatalog(path)
	if err != nil {
		return 0, err
	}
	old := catalog.Messages
	catalog.Messages = make(map[string]string, len(keys))
	for key := range keys {
		if catalog.Messages[key] = old[key]; old[key] == "" {
			empty++
		}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(catalog); err != nil {
		return 0, err
	}
	return empty, os.WriteFile(path, out.Bytes(), 0o644)
}

// audit lists a catalog's missing, stale and broken translations.
func audit(catalog i18n.Catalog, keys messages) (problems []error) {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if translation := catalog.Messages[key]; translation == "" {
			problems = append(problems, fmt.Errorf("missing: %q", key))
		} else if err := checkTranslation(key, translation, keys[key]); err != nil {
			problems = append(problems, fmt.Errorf("%q: %w", key, err))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(catalog.Messages)) {
		if _, used := keys[key]; !used {
			problems = append(problems, fmt.Errorf("stale: %q", key))
		}
	}
	return problems
}
