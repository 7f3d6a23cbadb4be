package image_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type used struct {
	Name, State, Error     string
	DiskBytes, MemoryBytes int64
}

func (s *suite) usage() (cluster used, caches map[string]int64) {
	s.t.Helper()
	var all struct{ Clusters, Spares, Caches []used }
	check(json.Unmarshal([]byte(s.Must("usage", "-o", "json")), &all))
	if len(all.Clusters) != 1 || len(all.Spares) > 0 || all.Clusters[0].Name != s.Profile || all.Clusters[0].Error != "" {
		s.t.Fatalf("usage shows %+v", all)
	}
	caches = map[string]int64{}
	for _, cache := range all.Caches {
		caches[cache.Name] = cache.DiskBytes
	}
	return all.Clusters[0], caches
}

func usageAndPrune(s *suite) {
	const mib = 1 << 20
	// The engine's other node images belong to other tests.
	s.Save(map[string]string{"guard/" + s.driver: fmt.Sprintf("#!/bin/sh\n[ \"$1 $2\" != 'image rm' ] && exec '%s' \"$@\"\n", must(exec.LookPath(s.driver)))})
	check(os.Chmod(filepath.Join(s.Dir, "guard", s.driver), 0o755))
	s.Env = append(s.Env, "PATH="+filepath.Join(s.Dir, "guard")+":"+os.Getenv("PATH"))

	before, caches := s.usage()
	if before.State != "Running" || before.MemoryBytes < 100*mib || caches["layers"] < large || caches["downloads"] < 100*mib || caches["node-images"] < 100*mib {
		s.t.Errorf("usage shows %+v and %v", before, caches)
	}
	// A volume is mounted in its pod's folder too, and counts once. So does a node that is stopped.
	s.SSH("mkdir /var/one /var/two && fallocate -l 200M /var/one/file && mount --bind /var/one /var/two")
	s.Must("node", "stop", s.nodes()[1])
	if r := s.Run("prune"); r.Code != 0 || !strings.Contains(r.Stderr, "layers: ") {
		s.t.Fatal(r)
	}
	after, pruned := s.usage()
	if grown := after.DiskBytes - before.DiskBytes; grown < 140*mib || grown > 260*mib || pruned["layers"] != 0 {
		s.t.Errorf("the cluster has grown by %d MiB, and the caches have gone from %v to %v", grown/mib, caches, pruned)
	}
	s.SSH("umount /var/two && rm -r /var/one /var/two")
	s.Start() // Offline, from what prune has left.
}
