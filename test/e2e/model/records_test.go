//go:build long

package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/internal/model"
	"github.com/dozekube/dozekube/test/internal/harness"
)

// A record is a file in a volume. It holds its own name, over and over.
const repeats = 200

var recordName = regexp.MustCompile(`record\.(\w+)\.([\w-]+)\.(\w+)`)

func fileOf(r model.Record) string { return "record." + r.Node + "." + r.Volume + "." + r.Text }

func recordsIn(text string) model.Records {
	records := model.Records{}
	for _, m := range recordName.FindAllStringSubmatch(text, -1) {
		records[model.Record{Node: m[1], Volume: m[2], Text: m[3]}] = true
	}
	return records
}

// volumes maps each node to the folders of its claims, by their names. A folder that no claim leads to holds nothing for the user.
func (c *cluster) volumes() (map[string]map[string]string, bool) {
	var list struct{ Items []json.RawMessage }
	r := c.TryKubectl("get", "pv,pvc", "-o", "json", "--request-timeout=20s")
	if r.Code != 0 || json.Unmarshal([]byte(r.Stdout), &list) != nil {
		return nil, false
	}
	byName, folders := map[string]corev1.PersistentVolume{}, map[string]map[string]string{}
	for _, item := range list.Items {
		var volume corev1.PersistentVolume
		var claim corev1.PersistentVolumeClaim
		if json.Unmarshal(item, &volume) == nil && volume.Kind == "PersistentVolume" {
			byName[volume.Name] = volume
		} else if json.Unmarshal(item, &claim) == nil && claim.DeletionTimestamp == nil && byName[claim.Spec.VolumeName].Spec.HostPath != nil {
			node, spec := model.ControlPlane, byName[claim.Spec.VolumeName].Spec
			if strings.Contains(spec.NodeAffinity.String(), "-"+model.Worker) {
				node = model.Worker
			}
			if folders[node] == nil {
				folders[node] = map[string]string{}
			}
			folders[node][claim.Name] = spec.HostPath.Path
		}
	}
	return folders, true
}

func (c *cluster) onNode(node, script string) harness.Result {
	return c.TrySSH(strings.TrimPrefix(node, model.ControlPlane), script)
}

func (c *cluster) Write(text string) (written []model.Record) {
	volumes, _ := c.volumes()
	for node, folders := range volumes {
		script, records := "set -e", []model.Record{}
		for claim, folder := range folders {
			r := model.Record{Node: node, Volume: claim, Text: text}
			script, records = script+fmt.Sprintf("; mkdir -p %s; yes %s | head -n %d >%[1]s/%[2]s", folder, fileOf(r), repeats), append(records, r)
		}
		if c.onNode(node, script).Code == 0 {
			written = append(written, records...)
		}
	}
	return written
}

func (c *cluster) Read() (model.Records, bool) {
	volumes, ok := c.volumes()
	held := model.Records{}
	for node, folders := range volumes {
		script := "cat /dev/null"
		for _, folder := range folders {
			script += " " + folder + "/record.*"
		}
		r := c.onNode(node, script+" 2>/dev/null | uniq -c")
		if r.Code != 0 && !strings.Contains(r.Stderr, "NO_NODE") {
			return nil, false
		}
		for line := range strings.Lines(r.Stdout) {
			if strings.Fields(line)[0] == fmt.Sprint(repeats) {
				maps.Copy(held, recordsIn(line))
			}
		}
	}
	return held, ok
}

func (c *cluster) decode(v any, path ...string) {
	data, err := os.ReadFile(filepath.Join(c.Home, filepath.Join(path...)))
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		c.T.Fatal(err)
	}
}

// Snapshots asks restic itself what each holds. A restore then shows that the bytes are there too.
func (c *cluster) Snapshots() (all []model.Snapshot) {
	var listed []struct {
		Name    string
		Created time.Time
	}
	if err := json.Unmarshal([]byte(c.Must("snapshot", "list", "-o", "json")), &listed); err != nil {
		c.T.Fatal(err)
	}
	for _, s := range listed {
		var stored struct {
			Nodes []struct{ Data struct{ ID string } }
		}
		c.decode(&stored, "snapshots", c.Profile, s.Name+".json")
		records := model.Records{}
		for _, node := range stored.Nodes {
			maps.Copy(records, c.recordsOf(node.Data.ID))
		}
		all = append(all, model.Snapshot{Name: s.Name, Created: s.Created, Records: records})
	}
	return all
}

func (c *cluster) recordsOf(tree string) model.Records {
	if c.listed[tree] == nil {
		restic, _ := filepath.Glob(filepath.Join(harness.Cache(), "stand-in", "*", "restic*", "restic"))
		if len(restic) == 0 {
			c.T.Fatal("the cache has no restic")
		}
		r := harness.Finish(exec.Command(restic[0], "--repo", filepath.Join(c.Home, "snapshots", ".data"), "--insecure-no-password", "--no-lock", "--no-cache", "ls", tree))
		if r.Code != 0 {
			c.T.Fatal(r)
		}
		c.listed[tree] = recordsIn(r.Stdout)
	}
	return c.listed[tree]
}
