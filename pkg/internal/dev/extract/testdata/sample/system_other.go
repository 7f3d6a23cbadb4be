//go:build !plan9

package main

import "github.com/dozekube/dozekube/pkg/internal/base/ui"

func system() { ui.Discard().Info("elsewhere") }
