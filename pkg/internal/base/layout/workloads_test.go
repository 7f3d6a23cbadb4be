package layout

import (
	"strings"
	"testing"
)

func TestWhatIsData(t *testing.T) {
	for paths, want := range map[string]bool{
		"/mnt/data /data /library /var/lib/mydb /var/lib/dozekube2 /opt/app /tmp/x /usr/local/pgsql /app.conf /mnt/.dozekube-x": true,
		"/ /var /var/lib /opt /etc/app /var/log/pods /var/run/docker.sock /var/lib/kubelet/pods /usr/bin /.dozekube-all-kept":   false,
		"/etc/kubernetes/manifests /etc/kubernetes/manifests/a.yaml":                                                            true,
		"/etc/kubernetes /etc/kubernetes/manifests2":                                                                            false,
		"/var/dozekube-data-1.tar /var/lib/.dozekube-restored-0 mnt /mnt/../etc /mnt/":                                          false,
	} {
		for _, p := range strings.Fields(paths) {
			if IsData(p) != want {
				t.Errorf("%s is data: %v", p, !want)
			}
		}
	}
}
