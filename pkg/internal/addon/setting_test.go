package addon

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func declare(t testing.TB, fields string) *Setting {
	t.Helper()
	return tree{SpecFile: minimalSpec + "settings: [{name: it, " + fields + "}]"}.load(t).Settings[0]
}

func TestParseGivesTheCanonicalSpelling(t *testing.T) {
	for _, c := range []struct{ fields, typed, want string }{
		{"type: string", " a, b \n", " a, b \n"},
		{"type: string, default: x", "", ""},
		{"type: secret", " 007 ", " 007 "},
		{"type: bool", " Yes", "true"},
		{"type: int, min: 1, max: 10", "010", "10"},
		{"type: duration, min: 1s", "2 MIN", "2m0s"},
		{"type: size", "5 GB", "5Gi"},
		{"type: size", "1.5g", "1536Mi"},
		{"type: size, max: 1Ti", "1024Gi", "1Ti"},
		{"type: enum, values: [Delete, Retain]", "retain", "Retain"},
		{"type: enum, values: [yes, 1.10]", "1.10", "1.10"},
		{"type: ip", "2001:DB8:0::1", "2001:db8::1"},
		{"type: ip", "", ""},
		{"type: cidr", " 10.0.0.0/8", "10.0.0.0/8"},
		{"type: url", "https://example.com/a?b=c ", "https://example.com/a?b=c"},
		{"type: address", "[::1]:53", "[::1]:53"},
		{"type: host", "Registry.Example.com:05000", "registry.example.com:5000"},
		{"type: host", "https://ghcr.io/", "ghcr.io"},
		{"type: host-entry", "DB.test. = 10.0.0.1", "db.test=10.0.0.1"},
		{"type: port-route", "06379 = Default/redis:6379", "6379=default/redis:6379"},
		{"type: host-entry", "10.0.0.1\tdb", "db=10.0.0.1"},
		{"type: list, items: int", "1, 02,,3\n", "1,2,3"},
		{"type: list, items: ip", "10.0.0.1 10.0.0.2", "10.0.0.1,10.0.0.2"},
		{"type: list", `a\,b,c d`, `a\,b,c d`},
	} {
		s := declare(t, c.fields)
		if v, err := s.Parse(c.typed); err != nil || s.Format(v) != c.want {
			t.Errorf("{%s} read %q as %q, %v; want %q", c.fields, c.typed, s.Format(v), err, c.want)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for _, c := range []struct{ fields, typed, want string }{
		{"type: string", "a\xffb", "UTF-8"},
		{"type: string", "a\x00b", "UTF-8"},
		{"type: string", strings.Repeat("x", maxValueKiB<<10+1), "256 KiB"},
		{"type: string, pattern: 'a|b'", "ab", "a|b"},
		{"type: bool", "", "it"},
		{"type: int", "1.5", "42"},
		{"type: int, default: 3", "", "42"},
		{"type: int, min: 1", "0", "minimum, 1"},
		{"type: duration", "5", "5s"},
		{"type: duration, max: 1h", "1d", "maximum, 1h"},
		{"type: size", "10", "10Gi"},
		{"type: size", "0Gi", "10Gi"},
		{"type: size", "999999999Ti", "10Gi"},
		{"type: enum, values: [a, b]", "c", "a, b"},
		{"type: ip", "10.0.0.256", "192.0.2.1"},
		{"type: url", "example.com", "https://example.com"},
		{"type: address", "10.0.0.1:0", "192.0.2.1:53"},
		{"type: host", "..", "example.com"},
		{"type: host", "a/b", "example.com"},
		{"type: host", "10.0.0.256", "example.com"},
		{"type: port-route", "6379=redis:6379", "6379=default/redis:6379"},
		{"type: port-route", "0=default/redis:6379", "port-route"},
		{"type: port-route", "1=default/redis:65536", "port-route"},
		{"type: host-entry", "db", "db.example.com="},
		{"type: list, items: ip", "10.0.0.1,x", `"x"`},
	} {
		t.Run(c.fields, func(t *testing.T) {
			_, err := declare(t, c.fields).Parse(c.typed)
			wantFault(t, err, fault.BadValue, "bad value for it", c.want)
		})
	}
}

func TestErrorsDoNotRepeatSecrets(t *testing.T) {
	for _, fields := range []string{"type: secret, pattern: x", "type: certificate", "type: list, items: secret, pattern: x"} {
		for _, typed := range []string{"hunter2", pemHeader + "hunter2-----\naGk=\n-----END hunter2-----\n"} {
			if _, err := declare(t, fields).Parse(typed); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("{%s}: %v", fields, err)
			}
		}
	}
}

func TestDefaultsAreNotRetyped(t *testing.T) {
	for _, text := range []string{"007", "yes", "1e3", "1.10", "0x1F", "2001-01-01"} {
		if got := declare(t, "default: "+text).Default.Text; got != text {
			t.Errorf("the default %s became %s", text, got)
		}
	}
	if got := declare(t, `type: list, default: [007, "a,b"]`).Default.List; !reflect.DeepEqual(got, []string{"007", "a,b"}) {
		t.Errorf("the default list became %q", got)
	}
}

func TestOnlyAUserCanNameCertificateFiles(t *testing.T) {
	whole := sampleCertificate()
	at := strings.LastIndex(whole, pemHeader)
	dir := tree{"tls.crt": strings.ReplaceAll(whole[:at], "\n", "\r\n"), "tls.key": whole[at:]}.write(t, t.TempDir())
	paths := filepath.Join(dir, "tls.crt") + "," + filepath.Join(dir, "tls.key")

	s := declare(t, "type: certificate")
	if v, err := s.Parse(paths); err != nil || v.Text != whole {
		t.Fatalf("got %q, %v", v.Text, err)
	}
	_, err := s.Parse(filepath.Join(dir, "tls.crt"))
	wantFault(t, err, fault.BadValue, "private key")
	_, err = s.Check(profile.Value{Text: paths})
	wantFault(t, err, fault.BadValue)
	_, err = tree{SpecFile: minimalSpec + "settings: [{name: it, type: certificate, default: '" + paths + "'}]"}.catalog().Get("demo")
	wantFault(t, err, fault.BrokenAddon, "addon.yaml:3")
}

// FuzzSetting checks that whatever a type accepts is stored in a spelling that reads back the same.
func FuzzSetting(f *testing.F) {
	for _, t := range scalarTypes {
		f.Add(t.example())
	}
	f.Add(`a\,b, c\`)
	var settings []*Setting
	for _, t := range scalarTypes {
		if t != TypeEnum && t != TypeCertificate {
			settings = append(settings, declare(f, "type: "+string(t)), declare(f, "type: list, items: "+string(t)))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range settings {
			v, err := s.Parse(text)
			if err != nil {
				continue
			}
			stored, storedErr := s.Check(v)
			typed, typedErr := s.Parse(s.Format(v))
			if !reflect.DeepEqual(stored, v) || !reflect.DeepEqual(typed, v) {
				t.Errorf("%s %s: %q gave %q, then %q (%v) and %q (%v)", s.Type, s.Items, text, v, stored, storedErr, typed, typedErr)
			}
		}
	})
}
