package snapshot

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestSaveAndRestore(t *testing.T) {
	h := harness.New(t)
	h.Start()
	fill(h, h.Profile, "saved")
	const image = "docker.io/library/mine:1"
	h.SSH("ctr -n k8s.io images tag " + harness.Busybox + " " + image)
	h.SSH(`mkdir /data/odd; cd /data/odd; echo saved | tee same quiet '*[ $x ' >/dev/null; ln quiet link; mkdir -m 700 folder bytes; ` +
		`echo saved | tee folder/same "bytes/$(printf '\377')"; head -c 3000000 /dev/urandom >large`)
	loadImage(h, "app:1", "saved")

	h.Step("a save restarts nothing", func(t *testing.T, h *harness.H) {
		before := processes(h)
		mapped := mapFile(h)
		h.Must("snapshot", "save", "filled")
		if h.SSH(mappedTime) == mapped {
			t.Fatal("a mapped file, whose times do not show a write, was not marked to be read again")
		}
		h.SSH("touch /run/write; while [ -e /run/write ]; do sleep 0.05; done; grep -q y /data/mapped")
		equal(t, "the processes", processes(h), before)
		h.Fails(14, args("snapshot save filled"), "--force")
		h.Fails(14, args("snapshot save ../out"), "cannot be a snapshot's name")
		h.Fails(14, args("snapshot restore other"), `no snapshot "other"`)
		h.Fails(14, args("start --from-snapshot filled"), "snapshot restore")
	})

	h.Step("a restore brings everything back", func(t *testing.T, h *harness.H) {
		writeFiles(h, "spoilt")
		inPod(h, "touch /claim/later")
		h.Kubectl("delete", "namespace", "shop", "--wait=false")
		h.SSH("ctr -n k8s.io images rm " + image)
		h.Must("addons", "enable", "auto-pause", "--set", "interval=1h")
		seen := h.Kubectl("create", "configmap", "later", "-o", "jsonpath={.metadata.resourceVersion}")
		kubeconfig := read(t, h.Kubeconfig)
		const oddFiles = `cd /data/odd; find . -printf '%p %m %n %T@\n' | sort; find . -type f | sort | xargs -d '\n' md5sum; stat -c %i same folder/same`
		odd, boot := h.SSH(oddFiles), h.SSH(bootTime)
		h.SSH(`cd /data/odd; cp -p quiet /tmp/was; echo later >quiet; touch -r /tmp/was quiet; rm '*[ $x ' bytes/*; chmod 755 folder; touch folder/later; ` +
			`echo later | dd of=large conv=notrunc status=none`)
		leaveTraces(h)

		h.CutAt(os.Interrupt, "] stage the snapshot", args("snapshot restore filled")...)
		h.CutAt(os.Kill, "] decide the restore", args("snapshot restore filled")...)
		h.Must("snapshot", "restore", "filled")
		equal(t, "the kubeconfig", string(read(t, h.Kubeconfig)), string(kubeconfig))
		equal(t, "the state", state(t, h), "saved")
		equal(t, "the namespace", h.Kubectl("get", "namespace/shop", "-o", "jsonpath={.status.phase}"), "Active")
		equal(t, "the volume", inPod(h, "ls /claim"), "file")
		equal(t, "a later object", h.Kubectl("get", "configmap/later", "--ignore-not-found"), "")
		h.SSH("crictl inspecti " + image + " >/dev/null && ! systemctl -q is-active auto-pause")
		equal(t, "the snapshots", names(t, h), "filled before-restore")
		equal(t, "a file that was changed through its mapping", h.SSH("cat /data/mapped"), "x")
		equal(t, "the odd files", h.SSH(oddFiles), odd)
		equal(t, "the node's boot", h.SSH(bootTime), boot)
		equal(t, "the traces of the later time", h.SSH(traces), "")
		if answer := h.Kubectl("get", "--raw", "/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion="+seen); !strings.Contains(answer, `"code":410`) {
			t.Fatalf("a client that resumes its watch is not told to list again: %q", answer)
		}
	})

	h.Step("the work outlasts a killed restore and a second one", func(t *testing.T, h *harness.H) {
		h.Must("snapshot", "restore", "before-restore")
		equal(t, "the work", inPod(h, "cat /claim/file /claim/later"), "spoilt")
		earlier := strings.Fields(names(t, h))[1]
		if !strings.HasPrefix(earlier, "before-restore-") {
			t.Fatalf("the first undo point is not among %s", names(t, h))
		}
		h.Must("snapshot", "delete", earlier)
	})

	h.Step("a damaged snapshot is found while the cluster runs", func(t *testing.T, h *harness.H) {
		before, packs := processes(h), filepath.Join(h.Home, "snapshots", ".data", "data")
		check(t, os.Rename(packs, packs+"-away"))
		h.Fails(38, args("snapshot restore filled"), "the cluster is unchanged")
		check(t, os.Rename(packs+"-away", packs))
		equal(t, "the processes", processes(h), before)
	})

	h.Step("the images that came later are kept, and those that went come back", func(t *testing.T, h *harness.H) {
		loadImage(h, "app:1", "rebuilt")
		loadImage(h, "other:2", "new")
		h.SSH("ip link add stray type bridge")
		h.Must("snapshot", "restore", "filled", "--keep-images")
		equal(t, "the state", state(t, h), "saved")
		equal(t, "the images", textOfImage(h, "app:1")+textOfImage(h, "other:2"), "rebuiltnew")
		h.SSH("crictl inspecti " + image + " >/dev/null && ! ip link show stray")
		h.Must("snapshot", "delete", strings.Fields(names(t, h))[1])
	})

	h.Step("only a whole file is imported", func(t *testing.T, h *harness.H) {
		if r := h.Run("snapshot", "export", "filled", "whole"); r.Code != 0 || !strings.Contains(r.Stderr, "secrets") {
			t.Fatal(r)
		}
		path := filepath.Join(h.Dir, "whole")
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("the file is not private: %v, %v", info, err)
		}
		whole := read(t, path)
		for message, data := range map[string][]byte{
			"cut short":    whole[:len(whole)/2],
			"has format 2": bytes.Replace(whole[:1<<20], []byte(`{"Version":1`), []byte(`{"Version":2`), 1),
		} {
			if err := os.WriteFile(filepath.Join(h.Dir, "bad"), data, 0o600); err != nil {
				t.Fatal(err)
			}
			h.Fails(38, args("snapshot import bad --name again"), message)
		}
		h.Must("snapshot", "import", "whole", "--name", "again")
		equal(t, "the snapshots", names(t, h), "again filled before-restore")
	})

	h.Step("snapshots outlive their profile", func(t *testing.T, h *harness.H) {
		if r := h.Run("delete"); r.Code != 0 || !strings.Contains(r.Stderr, "snapshots are kept: again, filled, before-restore") {
			t.Fatal(r)
		}
		h.Fails(85, args("snapshot restore filled"), "--from-snapshot filled")
		for _, name := range args("filled again before-restore") {
			h.Must("snapshot", "delete", name)
		}
		if _, err := os.Stat(filepath.Join(h.Home, "snapshots", ".data")); err == nil {
			t.Fatal("the data of deleted snapshots is still there")
		}
	})
}

// traces prints what is left of leaveTraces, and of the sleep daemon.
const traces = `iptables-save | grep -e traces -e 31999; grep traces /proc/mounts; crictl pods -q --name traces; ls -d /run/traces /run/dozekube/auto-pause.json /var/lib/kubelet/pods/*/containers/traces 2>/dev/null; ` +
	`[ "$(ls /run/netns | wc -l) $(ls -d /sys/class/net/veth* | wc -l)" = "$(crictl pods -q --state ready | wc -l) $(ls /run/dozekube/ipam/dozekube | grep -c ^10)" ] || ip link`

// leaveTraces runs a pod with a host port, a Service, a mount and a file in the node's memory.
func leaveTraces(h *harness.H) {
	h.RunPod("traces", "touch /traces/file; sleep infinity", "--port=80", "--expose", "--override-type=strategic", `--overrides={"spec": {
		"containers": [{"name": "traces", "ports": [{"containerPort": 80, "hostPort": 31999}], "volumeMounts": [{"name": "run", "mountPath": "/traces"}, {"name": "traces", "mountPath": "/memory"}]}],
		"volumes": [{"name": "run", "hostPath": {"path": "/run/traces"}}, {"name": "traces", "emptyDir": {"medium": "Memory"}}]}}`)
	harness.Eventually(h.T, "the Service's rules", func() error { return h.TrySSH("", "iptables-save | grep -q default/traces").Err() })
}

// loadImage loads Busybox with a layer whose /text says something.
func loadImage(h *harness.H, tag, text string) {
	file := filepath.Join(h.Dir, "busybox.tar")
	if _, err := os.Stat(file); err != nil {
		h.Must("image", "save", harness.Busybox, file)
	}
	image, err := tarball.ImageFromPath(file, nil)
	check(h.T, err)
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	check(h.T, archive.AddFS(fstest.MapFS{"text": {Data: []byte(text), Mode: 0o644}}))
	check(h.T, archive.Close())
	image, err = mutate.AppendLayers(image, static.NewLayer(content.Bytes(), types.DockerUncompressedLayer))
	check(h.T, err)
	named, err := name.NewTag(tag)
	check(h.T, err)
	check(h.T, tarball.WriteToFile(file+".new.tar", named, image))
	h.Must("image", "load", file+".new.tar")
}

func textOfImage(h *harness.H, tag string) string {
	pod, _, _ := strings.Cut(tag, ":")
	h.Kubectl("run", pod, "--image", tag, "--image-pull-policy=Never", "--command", "--", "sleep", "infinity")
	return h.InPod(pod, "cat /text")
}

const mappedTime = "stat -c %z /data/mapped"

// mapFile has a process among the pods map a file for writing, as databases do, and returns the file's time of change.
// Once there is a /run/write, it writes again to the page that it has made dirty, which changes no time, and ends.
func mapFile(h *harness.H) string {
	calls := map[string]string{"amd64": "9, 0", "arm64": "222, 63"}[runtime.GOARCH]
	return h.SSH(`echo x >/data/mapped; systemd-run -q --slice kubepods.slice -p Type=forking perl -e '($mmap, $read) = (` + calls + `); ` +
		`open F, "+<", "/data/mapped"; $at = syscall($mmap, 0, 2, 3, 1, fileno(F), 0); ` +
		`sub put { pipe R, W; syswrite W, shift; syscall($read, fileno(R), $at, 1) } pipe DONE, SAY; ` +
		`if (fork) { sysread DONE, $_, 1; exit } put "x"; syswrite SAY, 1; select undef, undef, undef, 0.05 until -e "/run/write"; put "y"; unlink "/run/write"' && ` + mappedTime)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
