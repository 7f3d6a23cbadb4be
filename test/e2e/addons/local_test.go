//go:build unix

package addons

import (
	"regexp"
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	r := newRig(t)
	descriptions := regexp.MustCompile(`(?m)\t.*$|^:\d+$`)
	for line, want := range map[string]string{
		"addons enable tic":                         "ticker",
		"addons enable top t":                       "ticker typo",
		"addons disable co":                         "coredns",
		"addons configure h":                        "hand",
		"addons configure ticker --set p":           "pace= password=",
		"addons configure ticker --set mode=":       "mode=run mode=crash mode=lie",
		"addons enable shop --images S":             "Server=",
		"addons open s":                             "shop",
		"addons enable ingress,metr":                "ingress,metrics-server",
		"addons configure auto-pause --set interva": "interval=",
	} {
		offers := descriptions.ReplaceAllString(r.Must(words("__complete "+line)...), "")
		r.equal("the completion of "+line, strings.Join(words(offers), " "), want)
	}
}

func TestBrowsingBeforeTheFirstCluster(t *testing.T) {
	r := newRig(t)
	r.Fails(0, words("addons list"), "no cluster "+r.Profile)
	r.Fails(85, words("addons enable shop"), r.Profile)

	r.Profile = "dozekube"
	r.is("coredns", "enabled")
	r.is("shop", "disabled")
	r.contains(r.Fails(0, words("addons list"), "wreck/addon.yaml:2").Stdout, "Has one of everything.")
	shown := r.Must("addons", "show", "shop")
	r.contains(shown, "Delete|Retain", "Text to serve.", "busybox:1.37")
	r.lacks(shown, "first-token")
}
