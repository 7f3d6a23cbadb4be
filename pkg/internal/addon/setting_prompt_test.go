package addon

import (
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestARecommendedValueIsCheckedLikeAnyOther(t *testing.T) {
	if s := declare(t, "type: duration, default: 0s, recommended: 15 min"); s.Recommended != "15m0s" || s.Default.Text != "0s" {
		t.Errorf("it recommends %q over %q", s.Recommended, s.Default.Text)
	}
	for _, s := range []Setting{
		{Type: TypeEnum, Values: []string{"a"}, Recommended: "b"},
		{Type: TypeInt, Max: "1", Recommended: "2"},
		{Type: TypeSecret, Recommended: "a"},
		{Type: TypeList, Recommended: "a"},
	} {
		if key, err := s.prepare(); key != "recommended" || err == nil {
			t.Errorf("%s: the key %q has the error %v", s.Type, key, err)
		}
	}
}

func TestAWordStandsForZero(t *testing.T) {
	s := declare(t, "type: duration, default: 15m, zero: never")
	if v, err := s.Parse(" Never"); err != nil || v.Text != "0s" || s.Offer(v) != "never" || s.Offer(s.Default) != "15m0s" {
		t.Errorf("it read %+v, %v", v, err)
	}
	if key, err := (&Setting{Zero: "never"}).prepare(); key != "zero" || err == nil {
		t.Errorf("text took a word for zero: %v", err)
	}
}

func TestASettingIsAskedOnlyWhereItHasAnEffect(t *testing.T) {
	mode := declare(t, "type: enum, values: [quick, slow]")
	s := &Setting{AskIf: map[string][]string{mode.Name: {"SLOW"}}}
	if s.checkAskIf(nil) == nil || (&Setting{AskIf: map[string][]string{mode.Name: {"other"}}}).checkAskIf([]*Setting{mode}) == nil {
		t.Error("an unknown setting or value was taken")
	}
	if err := s.checkAskIf([]*Setting{mode}); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{"quick": false, "slow": true} {
		if s.HasEffect(map[string]profile.Value{mode.Name: {Text: text}}) != want {
			t.Errorf("with %s it is not %v", text, want)
		}
	}
}
