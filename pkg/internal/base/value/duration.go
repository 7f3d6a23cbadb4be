// Package value reads what people type. Each kind of value has one parser,
// whether it arrives by flag, variable, file or prompt. Every error is a
// fault.BadValue that quotes the text and leaves naming the setting to the caller.
package value

import (
	"math/big"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// maxLength bounds the work done on one value, and how much of it an error repeats.
const maxLength = 100

// quantity matches a leading number and the unit after it, if there is one.
var quantity = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+(?:\.\d*)?|\.\d+) ?(\pL*)`)
})

// ParseDuration reads a length of time such as "2m", "2 MIN", "1h 30m", "1.5h"
// or "1d". M means minutes. Zero is accepted; a negative time and a number
// without a unit are not.
func ParseDuration(text string) (time.Duration, error) {
	rest, err := normalize(text)
	if err != nil {
		return 0, err
	}
	if strings.HasPrefix(rest, "-") {
		return 0, fault.BadValue.New("%q is negative", text).Next("Use a duration such as 90s, 2m or 1h30m.")
	}
	rest = strings.TrimPrefix(rest, "+")

	total := new(big.Rat)
	seen := map[time.Duration]bool{}
	for {
		match := quantity().FindStringSubmatch(rest)
		if match == nil {
			return 0, notDuration(text)
		}
		if match[2] == "" && match[0] == rest && len(seen) == 0 {
			return 0, fault.BadValue.New("%q has no unit", text).Next("Use %[1]ss, %[1]sm or %[1]sh.", match[1])
		}
		unit := durationUnit(match[2])
		if unit == 0 || seen[unit] {
			return 0, notDuration(text)
		}
		seen[unit] = true
		total.Add(total, scale(match[1], int64(unit)))
		if rest = rest[len(match[0]):]; rest == "" {
			break
		}
		for _, separator := range []string{",", " ", "and "} {
			rest = strings.TrimPrefix(rest, separator)
		}
	}
	nanoseconds, ok := floor(total)
	if !ok {
		return 0, fault.BadValue.New("%q is too large", text).Next("Use a duration such as 90s, 2m or 1h30m.")
	}
	return time.Duration(nanoseconds), nil
}

func notDuration(text string) error {
	return fault.BadValue.New("%q is not a duration", text).Next("Use a duration such as 90s, 2m or 1h30m.")
}

// durationUnit is 0 for an unknown word. Months and years have no fixed length, so they are unknown.
func durationUnit(word string) time.Duration {
	switch word {
	case "ns":
		return time.Nanosecond
	case "us", "µs", "μs":
		return time.Microsecond
	case "ms", "msec", "msecs", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	case "w", "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}

// normalize folds case, runs of spaces, and the full-width forms that East Asian keyboards type.
func normalize(text string) (string, error) {
	if len(text) > maxLength {
		return "", fault.BadValue.New("the value is longer than %d characters", maxLength)
	}
	folded := strings.Join(strings.Fields(strings.ToLower(width.Fold.String(text))), " ")
	if folded == "" {
		return "", fault.BadValue.New("the value is empty")
	}
	return folded, nil
}

// scale multiplies exactly, so that nothing is lost to rounding or overflow on the way.
func scale(decimal string, unit int64) *big.Rat {
	whole, fraction, _ := strings.Cut(decimal, ".")
	digits, _ := new(big.Int).SetString(whole+fraction, 10)
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil)
	return new(big.Rat).SetFrac(digits.Mul(digits, big.NewInt(unit)), divisor)
}

func floor(r *big.Rat) (n int64, fits bool) {
	whole := new(big.Int).Quo(r.Num(), r.Denom())
	return whole.Int64(), whole.IsInt64()
}
