package value

import (
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func accepts[T comparable](t *testing.T, parse func(string) (T, error), cases map[string]T) {
	t.Helper()
	for text, want := range cases {
		if got, err := parse(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func refuses[T any](t *testing.T, parse func(string) (T, error), cause string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		got, err := parse(text)
		if !fault.Is(err, fault.BadValue) || !strings.Contains(err.Error()+" / "+fault.From(err).NextStep(), cause) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, cause)
		}
	}
}

func TestParseDuration(t *testing.T) {
	const m, h = time.Minute, time.Hour
	accepts(t, ParseDuration, map[string]time.Duration{
		"2m": 2 * m, "2M": 2 * m, "2 min": 2 * m, " 2\tMinutes\r\n": 2 * m, "2\u00a0m": 2 * m, "２ｍ": 2 * m, "+2m": 2 * m, "02m": 2 * m,
		"90 seconds": 90 * time.Second, "1h 30m": 90 * m, "1h30m0s": 90 * m, "1.5h": 90 * m, "30m 1h": 90 * m,
		"1 hour, 30 mins": 90 * m, "1 hour and 30 minutes": 90 * m, ".5h": 30 * m, "0.1h": 6 * m,
		"1d": 24 * h, "2 weeks": 336 * h, "500ms": 500 * time.Millisecond, "0s": 0,
		"2562047h47m16.854775807s": 1<<63 - 1,
	})
	refuses(t, ParseDuration, "has no unit / Use 5s, 5m or 5h.", "5", " 5 ", "+5")
	refuses(t, ParseDuration, "empty", "", " \t")
	refuses(t, ParseDuration, "negative", "-1m", "- 1m")
	refuses(t, ParseDuration, "too large", "2562047h47m16.854775808s", "99999999999999999999h", "2562047h 1d")
	refuses(t, ParseDuration, "longer than", strings.Repeat("1", 200)+"s")
	refuses(t, ParseDuration, "not a duration", "abc", "m", "+", "1h30", "1 5m", "1,5h", "1:30", "1m 1m", "1 month", "1y", "1e3s", "1h -5m", "1m,", "1..5h", "0x10s")
}

func TestParseMemoryMiB(t *testing.T) {
	accepts(t, ParseMemoryMiB, map[string]int{
		"2048": 2048, "2048mb": 2048, "2g": 2048, "2 GiB": 2048, "2Gi": 2048, "1.5G": 1536, "2097152k": 2048, "max": 0, "No-Limit": 0, "0": 0,
	})
	refuses(t, ParseMemoryMiB, "not a size", "lots", "-1g", "2x", "2g 1m", "1,5g")
	refuses(t, ParseMemoryMiB, "too small", "512k", "0.1b")
	refuses(t, ParseMemoryMiB, "too large", "9999t", "99999999999999999999g")
}

func TestParseNumbersAndBooleans(t *testing.T) {
	accepts(t, ParseInt, map[string]int{"010": 10, " -3 ": -3, "４": 4})
	refuses(t, ParseInt, "whole number", "1.5", "0x10", "1_000", "1 0", "99999999999999999999")
	accepts(t, ParseCPUs, map[string]int{"2": 2, "MAX": 0})
	refuses(t, ParseCPUs, "negative", "-1")
	accepts(t, ParseBool, map[string]bool{"true": true, " YES ": true, "On": true, "1": true, "False": false, "n": false, "off": false, "0": false})
	refuses(t, ParseBool, "neither", "maybe", "2")
}

func TestNearest(t *testing.T) {
	names := []string{"start", "status", "stop", "metrics-server", "auto-pause", "ip"}
	for word, want := range map[string]string{
		"sttart": "start", "STATUS": "status", "sotp": "stop", "autopause": "auto-pause", "metrics": "metrics-server",
		"metric-server": "metrics-server", "banana": "", "x": "", "": "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"2m", "1h 30m", "1.5h", "1 hour and 2 s", "5", "-1m", "2562047h", "1.µs"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if err != nil {
			if !fault.Is(err, fault.BadValue) {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		if again, err := ParseDuration(got.String()); got < 0 || err != nil || again != got {
			t.Fatalf("%q gave %v, which reads back as %v, %v", text, got, again, err)
		}
		// Go rounds each part on its own.
		if goes, err := time.ParseDuration(text); err == nil && (got-goes).Abs() > 10 {
			t.Fatalf("%q gave %v, and Go reads %v", text, got, goes)
		}
	})
}

func FuzzScalars(f *testing.F) {
	for _, seed := range []string{"4g", "1.5 GiB", "max", "-2", "yes"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mib, memoryErr := ParseMemoryMiB(text)
		cpus, cpuErr := ParseCPUs(text)
		_, boolErr := ParseBool(text)
		for _, err := range []error{memoryErr, cpuErr, boolErr} {
			if err != nil && !fault.Is(err, fault.BadValue) {
				t.Fatalf("%q: %v", text, err)
			}
		}
		if mib < 0 || cpus < 0 {
			t.Fatalf("%q gave %d MiB, %d CPUs", text, mib, cpus)
		}
	})
}
