package access

import (
	"slices"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestSecretSettingsAreHiddenInACopy(t *testing.T) {
	p := &profile.Profile{Addons: map[string]profile.Addon{
		"creds": {Values: map[string]profile.Value{"user": {Text: "me"}, "password": {Text: "word"}}},
	}}
	public, secrets := withoutSecrets(p, func(_, setting string) bool { return setting == "password" })
	values := public.Addons["creds"].Values
	if values["password"].Text != hidden || values["user"].Text != "me" || !slices.Equal(secrets, []string{"word"}) {
		t.Errorf("got %v and secrets %q", values, secrets)
	}
	if p.Addons["creds"].Values["password"].Text != "word" {
		t.Error("the profile itself was changed")
	}
}
