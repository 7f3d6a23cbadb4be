// Package translations embeds dozekube's messages in other languages.
package translations

import "embed"

// Files holds LANGUAGE.json for each language. `make translations` keeps their keys in step with the code.
//
//go:embed *.json
var Files embed.FS
