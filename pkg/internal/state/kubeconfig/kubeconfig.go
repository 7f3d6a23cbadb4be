// Package kubeconfig keeps a profile's context in the user's kubeconfig, and
// leaves everything else in it as it was. Errors never quote the file's content.
package kubeconfig

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Entry is how to reach one profile's cluster.
type Entry struct {
	// Name and ID are the profile's.
	Name, ID string
	Server   string
	// CA, Cert and Key are PEM.
	CA, Cert, Key []byte
}

// Alone is a kubeconfig with this entry, under this name, and no other.
func (e Entry) Alone(name string) ([]byte, error) {
	return clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: e.Server, CertificateAuthorityData: e.CA}},
		AuthInfos:      map[string]*api.AuthInfo{name: {ClientCertificateData: e.Cert, ClientKeyData: e.Key}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// Check reports, before any work on the cluster, what would make Merge fail.
func (k Files) Check(name, id string) error {
	for _, a := range k.accounts() {
		if err := a.check(k.owner(name, id)); err != nil {
			return err
		}
	}
	return nil
}

func (a account) check(me owner) error {
	files, err := a.load()
	if err != nil {
		return err
	}
	if err := files.merge(me, Entry{Name: me.Profile, ID: me.ID}, true); err != nil {
		return err
	}
	for _, f := range files.changed() {
		if err := f.checkWritable(); err != nil {
			return err
		}
	}
	return nil
}

// Merge adds or repairs the profile's context, cluster and user, each in the
// file where it already is. It writes nothing if they are right.
func (k Files) Merge(e Entry, setCurrent bool) error {
	return k.update(func(files chain, loadErr error) error {
		if loadErr != nil {
			return loadErr
		}
		return files.merge(k.owner(e.Name, e.ID), e, setCurrent)
	})
}

// Use makes the profile's context the current one, and reports whether it has one.
func (k Files) Use(name, id string) (found bool, err error) {
	err = k.update(func(files chain, loadErr error) error {
		me := k.owner(name, id)
		f, context := files.find(contexts, me.context)
		owned := context != nil && me.owns(context)
		if owned && loadErr == nil {
			files.use(me.context, f)
		}
		found = found || owned
		return loadErr
	})
	return found, err
}

// Remove takes the profile's entries out of every file, and nobody else's. The
// id may be empty if it is lost. A file that cannot be read is reported after
// the others are done.
func (k Files) Remove(name, id string) error {
	var unread error
	err := k.update(func(files chain, loadErr error) error {
		unread = cmp.Or(unread, loadErr)
		files.remove(k.owner(name, id))
		return nil
	})
	if err != nil {
		return err
	}
	return unread
}

// Current reports whether kubectl, given the profile's context, reaches e.Server with e's credentials.
func (k Files) Current(e Entry) bool {
	files, err := k.self().load()
	if err != nil {
		return false
	}
	merged := files.merged()
	context := merged.Contexts[cmp.Or(k.Context, e.Name)]
	if context == nil {
		return false
	}
	cluster, user := merged.Clusters[context.Cluster], merged.AuthInfos[context.AuthInfo]
	return cluster != nil && cluster.Server == e.Server && bytes.Equal(cluster.CertificateAuthorityData, e.CA) &&
		user != nil && bytes.Equal(user.ClientCertificateData, e.Cert) && bytes.Equal(user.ClientKeyData, e.Key)
}

// owner marks an entry as a profile's. It is stored as an extension, which kubectl keeps.
type owner struct {
	ID      string `yaml:"id"`
	Profile string `yaml:"profile"`
	// Home is a digest of the machine's name and the home folder. A home has one
	// profile of each name, so this finds the entries of one whose ID is lost.
	Home string `yaml:"home"`
	// context is the name of the entries, and is not stored.
	context string
}

func (k Files) owner(name, id string) owner {
	host, _ := os.Hostname()
	sum := sha256.Sum256([]byte(host + "\x00" + k.Home))
	return owner{ID: id, Profile: name, Home: hex.EncodeToString(sum[:8]), context: cmp.Or(k.Context, name)}
}

func (o owner) owns(it *item) bool {
	mark := it.owner()
	return mark.Profile == o.Profile && (o.ID != "" && mark.ID == o.ID || o.Home != "" && mark.Home == o.Home)
}

func (c chain) merge(me owner, e Entry, setCurrent bool) error {
	target := c.defaultFile()
	if f, context := c.find(contexts, me.context); context != nil {
		if !me.owns(context) {
			return fault.ContextTaken.New("%s already has a context named %q that does not belong to this profile", f.path, me.context)
		}
		target = f
	}
	encode := base64.StdEncoding.EncodeToString
	cluster, err := c.put(target, clusters, me, []field{
		{"server", e.Server}, {"certificate-authority-data", encode(e.CA)},
		{"certificate-authority", ""}, {"insecure-skip-tls-verify", ""}, // kubectl refuses these next to the data.
	})
	if err != nil {
		return err
	}
	user, err := c.put(target, users, me, []field{
		{"client-certificate-data", encode(e.Cert)}, {"client-key-data", encode(e.Key)},
		{"client-certificate", ""}, {"client-key", ""},
	})
	if err != nil {
		return err
	}
	if _, err := c.put(target, contexts, me, []field{{"cluster", cluster}, {"user", user}}); err != nil {
		return err
	}
	if setCurrent {
		c.use(me.context, target)
	}
	return nil
}

// use makes a context current. The first file with a current context decides,
// so none after the context's own need be touched.
func (c chain) use(name string, own *file) {
	for _, f := range c {
		if f == own || f.currentContext() != "" {
			f.setCurrentContext(name)
			return
		}
	}
}

// put updates or adds one entry and returns its name. That is the context's,
// with a suffix if someone else's cluster or user has that name.
func (c chain) put(target *file, s section, me owner, fields []field) (string, error) {
	for _, name := range []string{me.context, me.context + "-" + me.ID} {
		f, it := c.find(s, name)
		if it == nil {
			f, it = target, target.add(s, name)
		} else if !me.owns(it) {
			continue
		}
		if it.set(me, fields) {
			f.dirty = true
		}
		return name, nil
	}
	return "", fault.ContextTaken.New("%s already has a context named %q that does not belong to this profile", target.path, me.context)
}

func (c chain) remove(me owner) {
	removed := map[string]bool{}
	for _, f := range c {
		for _, name := range f.drop(contexts, me.owns) {
			removed[name] = true
		}
		f.drop(clusters, me.owns)
		f.drop(users, me.owns)
	}
	for _, f := range c {
		name := f.currentContext()
		if _, namesake := c.find(contexts, name); removed[name] && namesake == nil {
			f.setCurrentContext("")
		}
	}
}

// CurrentContext is the one that a bare kubectl uses, as far as the files can be read.
func (k Files) CurrentContext() string {
	files, _ := k.self().load()
	for _, f := range files {
		if name := f.currentContext(); name != "" {
			return name
		}
	}
	return ""
}
