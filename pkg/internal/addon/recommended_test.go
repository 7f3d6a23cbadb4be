package addon

import "testing"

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
