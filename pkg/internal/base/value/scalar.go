package value

import (
	"math"
	"strconv"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// ParseSize reads a size such as "4g", "4 GiB" or "2048mb", in bytes. As in minikube
// and Docker, every unit is a power of 1024 and a bare number is MiB.
func ParseSize(text string) (int64, error) {
	size, err := normalize(text)
	if err != nil {
		return 0, err
	}
	match := quantity().FindStringSubmatch(size)
	if match == nil || match[0] != size || sizeUnit(match[2]) == 0 {
		return 0, badSize(fault.BadValue.New("%q is not a size", text))
	}
	amount := scale(match[1], sizeUnit(match[2]))
	bytes, fits := floor(amount)
	switch {
	case !fits:
		return 0, badSize(fault.BadValue.New("%q is too large", text))
	case bytes == 0 && amount.Sign() != 0:
		return 0, badSize(fault.BadValue.New("%q is too small", text))
	}
	return bytes, nil
}

// ParseMemoryMiB is ParseSize for a limit. "max" and "no-limit" give 0.
func ParseMemoryMiB(text string) (int, error) {
	if word, err := normalize(text); err != nil || isUnlimited(word) {
		return 0, err
	}
	bytes, err := ParseSize(text)
	switch mib := bytes >> 20; {
	case mib > math.MaxInt32:
		return 0, badSize(fault.BadValue.New("%q is too large", text))
	case mib == 0 && bytes != 0: // Rounding down would turn a tiny limit into none.
		return 0, badSize(fault.BadValue.New("%q is too small", text))
	default:
		return int(mib), err
	}
}

func badSize(err *fault.Error) error { return err.Next("Use a size such as 2048m or 4g.") }

func sizeUnit(word string) int64 {
	switch word {
	case "b":
		return 1
	case "k", "kb", "ki", "kib":
		return 1 << 10
	case "", "m", "mb", "mi", "mib":
		return 1 << 20
	case "g", "gb", "gi", "gib":
		return 1 << 30
	case "t", "tb", "ti", "tib":
		return 1 << 40
	}
	return 0
}

// ParseCPUs reads a number of processors. "max" and "no-limit" give 0.
func ParseCPUs(text string) (int, error) {
	if word, err := normalize(text); err != nil || isUnlimited(word) {
		return 0, err
	}
	n, err := ParseInt(text)
	if err == nil && n < 0 {
		return 0, fault.BadValue.New("%q is negative", text)
	}
	return n, err
}

func isUnlimited(word string) bool { return word == "max" || word == "no-limit" }

// ParseInt reads a whole number in decimal. A leading zero does not make it octal.
func ParseInt(text string) (int, error) {
	digits, err := normalize(text)
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(digits)
	if err != nil {
		return 0, fault.BadValue.New("%q is not a whole number", text)
	}
	return n, nil
}

// ParseBool reads true, yes, on or 1 and their opposites, in any case.
func ParseBool(text string) (bool, error) {
	word, err := normalize(text)
	if err != nil {
		return false, err
	}
	switch word {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, fault.BadValue.New("%q is neither true nor false", text)
}
