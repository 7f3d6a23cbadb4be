//go:build unix

package ingress

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestComplaintsReachTheirIngressOnce(t *testing.T) {
	links, file, now := t.TempDir(), filepath.Join(t.TempDir(), "0.log"), time.Now()
	changed := make(chan struct{}, 100)
	log, err := followLog(filepath.Join(links, "ingress-*.log"), func() { changed <- struct{}{} })
	must(t, err)
	defer log.close()
	must(t, os.Symlink(file, filepath.Join(links, "ingress-1.log")))
	<-changed
	line := func(age time.Duration, fields string) string {
		return now.Add(-age).Format(time.RFC3339Nano) + " stdout F {" + fields + "}\n"
	}
	all := []served{parse(t, nginx, "web", "", rules), parse(t, traefik, "plain", "", rules)}
	want := func(appended string, wanted ...string) {
		t.Helper()
		f, err := os.OpenFile(file, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		must(t, err)
		_, err = f.WriteString(appended)
		must(t, err)
		must(t, f.Close())
		must(t, log.read())
		var got []string
		for i, message := range log.complaintsAbout(all, now) {
			got = append(got, i.Metadata.Name+" "+message)
		}
		if slices.Sort(got); !slices.Equal(got, wanted) {
			t.Errorf("after %s: got %q, want %q", appended, got, wanted)
		}
	}
	want(line(time.Hour, `"namespace": "apps", "ingress": "web", "message": "old"`) + "not JSON\n" +
		line(0, `"namespace": "apps", "ingress": "web", "message": "Error while updating ingress status"`) +
		line(0, `"routerName": "apps-plain-web-test@kubernetes", "middlewareName": "a", "message": "request body over limit"`) +
		line(0, `"namespace": "apps", "ingress": "late", "message": "early"`))
	secret := line(0, `"namespace": "apps", "ingress": "web", "ingress": "apps/web rule-0 path-0", "error": "no Secret", "message": "Skipping"`)
	want(secret[:60])
	want(secret[60:], "web Traefik says: Skipping: no Secret")

	must(t, os.Rename(file, file+".rotated"))
	all = append(all, parse(t, nginx, "late", "", rules))
	want(line(0, `"routerName": "apps-4-web-3-rule-0-path-0-tls@kubernetesingressnginx", "error": "a"`)+line(0, `"routerName": "websecure-apps-plain-web-test@kubernetes", "error": "b"`),
		"late Traefik says: early", "plain Traefik has dropped a route: b", "web Traefik has dropped a route: a")
	want("")
}
