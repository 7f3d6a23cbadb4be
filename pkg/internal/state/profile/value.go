package profile

import "encoding/json"

// Value is an addon setting in its canonical spelling: a list of strings for a
// list setting, and text for every other type.
type Value struct {
	Text string
	// List is not nil for a list setting, even an empty one.
	List []string
}

// MarshalJSON writes a JSON string or an array of strings.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.List != nil {
		return json.Marshal(v.List)
	}
	return json.Marshal(v.Text)
}

// UnmarshalJSON also takes a bare number or boolean, which a person editing the file may write.
func (v *Value) UnmarshalJSON(data []byte) error {
	*v = Value{}
	switch data[0] {
	case '[':
		return json.Unmarshal(data, &v.List)
	case '"', '{', 'n':
		return json.Unmarshal(data, &v.Text)
	}
	v.Text = string(data)
	return nil
}
