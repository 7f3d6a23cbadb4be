package main

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/internal/testos"
)

func TestTranslationsAreComplete(t *testing.T) {
	testos.NeedProgram(t, "go")
	root := filepath.Join("..", "..", "..", "..")
	keys, problems, err := collect(root)
	if err != nil {
		t.Fatal(err)
	}
	if len(problems) > 0 {
		t.Errorf("in the code:\n%v", errors.Join(problems...))
	}
	for _, language := range []string{"de", "es", "fr", "ja", "zh-CN"} {
		catalog, err := readCatalog(filepath.Join(root, "translations", language+".json"))
		if err != nil {
			t.Fatal(err)
		}
		if catalog.Origin == "" {
			t.Errorf("%s does not say how it was translated", language)
		}
		if problems := audit(catalog, keys); len(problems) > 0 {
			t.Errorf("%s.json: run `make translations` and fill in the empty messages\n%v", language, errors.Join(problems...))
		}
	}
}
