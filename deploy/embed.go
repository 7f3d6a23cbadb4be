// Package deploy embeds the built-in addons and the node's templates.
package deploy

import (
	"embed"
	"io/fs"
)

//go:embed all:addons all:node
var files embed.FS

// Containerfile installs a node's packages in the image that its argument DEBIAN names.
//
//go:embed node/image/Containerfile
var Containerfile string

// Addons holds one folder for each built-in addon.
func Addons() fs.FS { return sub("addons") }

// Node holds the node's image definition, units and configuration templates.
func Node() fs.FS { return sub("node") }

func sub(dir string) fs.FS {
	tree, err := fs.Sub(files, dir)
	if err != nil {
		panic(err) // Only an invalid name fails, and both names are constants.
	}
	return tree
}
