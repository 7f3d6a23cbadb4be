// Package browser opens a URL in the user's browser.
package browser

import (
	"errors"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
)

// Open does not wait, as a browser that was not running yet may stay in the foreground.
func Open(address string) error {
	argv := []string{"xdg-open"}
	switch browser := os.Getenv("BROWSER"); {
	case browser != "":
		argv = []string{browser}
	case runtime.GOOS == "darwin":
		argv = []string{"open"}
	case runtime.GOOS == "windows":
		argv = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	cmd := exec.Command(argv[0], append(argv[1:], address)...)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// OpenSecret is Open for a URL that must not be an argument, which every user of the
// machine can read. The browser gets a private page that leads there, until remove is called.
func OpenSecret(address string) (remove func(), err error) {
	var dir string
	// A browser that is a snap has its own temporary folder, and reads no hidden one.
	if home, err := os.UserHomeDir(); err == nil {
		if _, err := os.Stat(filepath.Join(home, "snap")); err == nil {
			dir = home
		}
	}
	page, err := os.CreateTemp(dir, "dozekube-open-*.html")
	if err != nil {
		return nil, err
	}
	remove = func() { _ = os.Remove(page.Name()) }
	_, err = fmt.Fprintf(page, `<!DOCTYPE html><meta http-equiv="refresh" content="0;url=%s"><a href="%[1]s">dozekube</a>`, html.EscapeString(address))
	if err = errors.Join(err, page.Close()); err == nil {
		err = Open((&url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(page.Name()))}).String())
	}
	if err != nil {
		remove()
		return nil, err
	}
	return remove, nil
}
