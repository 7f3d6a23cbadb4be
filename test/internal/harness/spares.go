package harness

import (
	"encoding/json"
	"fmt"
)

// Listed is one cluster in `profile list -o json`.
type Listed struct {
	Name, Status string
	Spare        bool
}

// Profiles runs `profile list -o json`.
func (h *H) Profiles() []Listed {
	h.T.Helper()
	var listing struct{ Valid []Listed }
	if err := json.Unmarshal([]byte(h.Must("profile", "list", "-o", "json")), &listing); err != nil {
		h.T.Fatal(err)
	}
	return listing.Valid
}

// WaitSpares returns their names once there are that many spares, and all are asleep.
func (h *H) WaitSpares(count int) (names []string) {
	h.T.Helper()
	Eventually(h.T, "the spares to fall asleep", func() error {
		names = nil
		for _, p := range h.Profiles() {
			if p.Spare && p.Status != "Asleep" {
				return fmt.Errorf("%+v", p)
			} else if p.Spare {
				names = append(names, p.Name)
			}
		}
		return nil
	})
	if len(names) != count {
		h.T.Fatalf("want %d spares, got %q", count, names)
	}
	return names
}

// On is another profile of the same home.
func (h *H) On(profile string) *H {
	other := h.With(h.T)
	other.Profile = profile
	return other
}
