package clusterfile

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

// maxContent is how much of an exported file its addons' content may take up, since the file must be one that can be read.
const maxContent = textfile.MaxSize * 3 / 4

// addSource says where the cluster's version of an addon can be had. If that is nowhere, the entry holds the addon itself.
func (e *Exporter) addSource(ctx context.Context, entry *Addon, a *addon.Addon) error {
	origin, err := a.Origin()
	if err != nil || a.BuiltIn {
		return err
	}
	if origin == nil {
		return e.addContent(entry, a)
	}
	isGit, isAddress := !strings.HasPrefix(origin.Digest, "sha256:"), source.IsAddress(origin.Source, origin.Repo)
	_, isRepository := source.ParseRepository(origin.Source)
	switch public := *origin; {
	case source.Shown(origin) != origin.Source: // The query of an address may be a secret.
		public.Source = source.Shown(origin)
		return e.addContent(entry, a.From(public))
	case isGit && isRepository:
		entry.Source, entry.Version = Text(source.WithoutRef(string(e.path(origin.Source)))), Text(origin.Digest) // A branch moves on.
	case isAddress && origin.Version != "":
		entry.Source, entry.Version = Text(origin.Source), Text(origin.Version)
	case e.sourceHas(ctx, a):
		entry.Source = e.path(origin.Source)
	default:
		return e.addContent(entry, a)
	}
	entry.Repo, entry.Namespace = Text(origin.Repo), Text(origin.Namespace)
	return nil
}

// sourceHas reports whether an addon's source, which has no versions to name, still gives this one.
func (e *Exporter) sourceHas(ctx context.Context, a *addon.Addon) bool {
	read, err := source.ReadAgain(ctx, e.Catalog, a, source.Options{Dirs: e.Dirs, UI: ui.Discard(), Offline: e.Offline})
	return err == nil && addon.SameVersion(a, read.Addon)
}

func (e *Exporter) addContent(entry *Addon, a *addon.Addon) error {
	data, err := a.Zip()
	if err != nil {
		return err
	}
	const lineBytes = 90 // A multiple of three needs no padding.
	var text strings.Builder
	for line := range slices.Chunk(data, lineBytes) {
		text.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	if e.contentSize+text.Len() > maxContent {
		e.UI.Warn("%s is too large for the file to hold, so the file names the cluster's copy. Copy that folder, and name it as the source.", a.Name)
		entry.Source = e.path(a.Dir)
		return nil
	}
	e.UI.Info("The file holds %s itself, since no source is known to give this version.", a.Name)
	e.contentSize += text.Len()
	entry.Content = Text(text.String())
	return nil
}

// unpack reads an addon that the file holds.
func unpack(catalog *addon.Catalog, name string, content Text) (read source.Checked, err error) {
	read.Label = name
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(content)), ""))
	if err == nil {
		read.Addon, read.Problems, err = catalog.LintZip(name, data)
	}
	if err != nil {
		return read, fault.BadFile.Wrap(err, "the content of %s is damaged", name).Next("Write the file again with: dozekube profile export")
	}
	if read.Addon != nil && read.Addon.Name != name {
		return read, fault.BadFile.New("the content is that of addon %s, not %s", read.Addon.Name, name).Next("Give the entry that name.")
	}
	return read, nil
}
