package trim

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestItWaitsUntilTheNodeHasBeenQuiet(t *testing.T) {
	for name, c := range map[string]struct{ busyUntil, want time.Duration }{
		"an idle node":        {0, quietTime},
		"after a long start":  {time.Minute, time.Minute + quietTime},
		"after a little work": {window, window + quietTime},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			awaitQuiet(func() time.Duration { return time.Since(began)/30 + min(time.Since(began), c.busyUntil) })
			if got := time.Since(began); got != c.want {
				t.Errorf("%s: it waited %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestASleepIsNoQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, calls := time.Now(), 0
		awaitQuiet(func() time.Duration {
			if calls++; calls == 3 {
				time.Sleep(time.Hour)
			}
			return 0
		})
		if got, want := time.Since(began), 2*window+time.Hour+quietTime; got != want {
			t.Errorf("it waited %s, want %s", got, want)
		}
	})
}
