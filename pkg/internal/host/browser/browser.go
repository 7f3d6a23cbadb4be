// Package browser opens a URL in the user's browser.
package browser

import (
	"os"
	"os/exec"
	"runtime"
)

// Open does not wait, as a browser that was not running yet may stay in the foreground.
func Open(url string) error {
	argv := []string{"xdg-open"}
	switch browser := os.Getenv("BROWSER"); {
	case browser != "":
		argv = []string{browser}
	case runtime.GOOS == "darwin":
		argv = []string{"open"}
	case runtime.GOOS == "windows":
		argv = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	cmd := exec.Command(argv[0], append(argv[1:], url)...)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}
