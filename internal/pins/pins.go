// Package pins reads pins.txt, which has the version of every program, image and chart that dozekube fixes.
package pins

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:embed pins.txt
var file string

// Pin is one row of the file.
type Pin struct {
	Name, Version string
	// Kind and Address say where releases appear, such as image and registry.k8s.io/pause.
	Kind, Address string
	// Line is how the releases begin that may take Version's place, or Fixed. If it is empty, any may.
	Line string
	// SHA256 has the digests of files, in hex.
	SHA256 map[string]string
}

// Fixed is the Line of a pin that no release is to replace.
const Fixed = "fixed"

// Image is the full name of a pinned image.
func (p Pin) Image() string { return p.Address + ":" + p.Version }

// All returns the pins in the file's order.
var All = sync.OnceValue(func() []Pin {
	all, err := parse(file)
	if err != nil {
		panic(err) // The file is part of the program.
	}
	return all
})

// Get returns the pin of a name, which must be in the file.
func Get(name string) Pin {
	i := slices.IndexFunc(All(), func(p Pin) bool { return p.Name == name })
	if i < 0 {
		panic("pins.txt has no " + name)
	}
	return All()[i]
}

func parse(text string) (all []Pin, err error) {
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0 || fields[0][0] == '#':
		case line[0] == ' ' && len(fields) == 2 && len(all) > 0:
			all[len(all)-1].SHA256[fields[0]] = fields[1]
		case line[0] != ' ' && (len(fields) == 3 || len(fields) == 4):
			p := Pin{Name: fields[0], Version: fields[1], Line: strings.Join(fields[3:], ""), SHA256: map[string]string{}}
			p.Kind, p.Address, _ = strings.Cut(fields[2], ":")
			all = append(all, p)
		default:
			return nil, fmt.Errorf("pins.txt: cannot read the row %q", line)
		}
	}
	return all, nil
}

var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{([-a-z0-9]+)\.(?:(version)|(image)|sha256\.(\w+))\}`)
})

// Expand fills in ${NAME.version}, ${NAME.image} and ${NAME.sha256.FILE}.
func Expand(text []byte) []byte {
	return reference().ReplaceAllFunc(text, func(found []byte) []byte {
		parts := reference().FindStringSubmatch(string(found))
		switch p := Get(parts[1]); {
		case parts[2] != "":
			return []byte(p.Version)
		case parts[3] != "":
			return []byte(p.Image())
		default:
			return []byte(p.SHA256[parts[4]])
		}
	})
}
