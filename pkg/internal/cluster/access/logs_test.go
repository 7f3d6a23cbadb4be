package access

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestLogsHideWhatTheProfileHolds(t *testing.T) {
	p := &profile.Profile{
		Tuning: profile.Tuning{ExtraConfig: []string{
			"kubelet.max-pods=1000", "kubelet.sync-frequency=1m30s", "apiserver.oidc-client-id=hunter-id", "kubelet.node-labels=a=hunter-a,b=hunter-b",
		}},
		Addons: map[string]profile.Addon{
			"registry-creds": {Values: map[string]profile.Value{"server": {Text: "example.test"}, "user": {Text: "hunter-user"}, "password": {Text: "hunter-word"}}},
			"gone":           {Values: map[string]profile.Value{"any": {Text: "hunter-any"}, addon.ChartValuesKey: {Text: `{"url": "a://b:hunter-url@c"}`}}},
		},
		Listed: profile.Listed{Addons: map[string]profile.ListedAddon{"registry-creds": {Settings: map[string]profile.Reference{"user": {Variable: "USER"}}}}},
	}
	before := indented(p)
	public, redactor := withoutSecrets(p, addon.NewCatalog(deploy.Addons(), t.TempDir()))
	got := indented(public) + redactor.Text(`client "hunter-id" map[a:hunter-a b:hunter-b] hunter-user hunter-word hunter-any hunter-url`)
	if strings.Contains(got, "hunter") || indented(p) != before {
		t.Errorf("a secret shows, or the profile itself has changed:\n%s", got)
	}
	for _, part := range []string{"max-pods=1000", "sync-frequency=1m30s", "oidc-client-id=", "example.test"} {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}
