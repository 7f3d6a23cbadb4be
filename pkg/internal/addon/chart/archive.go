// Package chart reads Helm charts and edits their values. It runs nothing: package helm does.
package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// MetadataFile is what makes a folder a chart.
const MetadataFile = "Chart.yaml"

// maxUnpackedMiB is Helm's own limit.
const maxUnpackedMiB = 100

// Archive is a packed chart.
type Archive struct {
	Metadata
	// Data is the .tgz file.
	Data []byte
	// Files are keyed by their slash-separated paths within the chart.
	Files map[string][]byte
}

// Metadata is the part of Chart.yaml that dozekube uses.
type Metadata struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description"`
	// Type is "library" for a chart that cannot be installed.
	Type string `json:"type"`
}

// Open unpacks a .tgz file in memory.
func Open(data []byte) (*Archive, error) {
	files, err := unpack(data)
	if err != nil {
		return nil, fault.BadFile.Wrap(err, "this is not a chart's archive")
	}
	a := &Archive{Data: data, Files: files}
	if _, ok := files[MetadataFile]; !ok {
		return nil, fault.BadFile.New("%s is missing", MetadataFile)
	}
	if err := yaml.Unmarshal(files[MetadataFile], &a.Metadata); err != nil {
		return nil, fault.BadFile.Wrap(err, "cannot read %s", MetadataFile)
	}
	return a, nil
}

func unpack(data []byte) (map[string][]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	files, room := map[string][]byte{}, int64(maxUnpackedMiB<<20)
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		const headerSize = 512
		if room -= headerSize; header.Size > room {
			return nil, fault.BadFile.New("it unpacks to more than %d MiB", maxUnpackedMiB)
		}
		room -= header.Size
		if _, name, ok := strings.Cut(header.Name, "/"); ok && header.Typeflag == tar.TypeReg {
			if files[name], err = io.ReadAll(entries); err != nil {
				return nil, err
			}
		}
	}
}

// Pack makes an archive that depends on nothing but the files' names and content.
func Pack(files map[string][]byte) (*Archive, error) {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := entries.WriteHeader(&tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := entries.Write(files[name]); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	return Open(data.Bytes())
}

// Digest is spelt as a repository's index and a registry's layer spell it.
func (a *Archive) Digest() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(a.Data)) }

// Defaults are the chart's own values.
func (a *Archive) Defaults() Values {
	// Helm reports a file that cannot be read, and better.
	values, _ := ParseValues(a.Files["values.yaml"])
	return values
}

// AsksCluster reports whether the chart may render differently, or not at all, without a cluster.
func (a *Archive) AsksCluster() bool {
	asks := regexp.MustCompile(`\blookup\s|\.APIVersions\b`)
	for name, data := range a.Files {
		if path.Ext(name) == ".tgz" || strings.Contains(name, "templates/") && asks.Match(data) {
			return true
		}
	}
	return false
}
