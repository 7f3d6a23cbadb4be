package harness

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"
)

// WaitForPage waits until a URL answers with this text.
func WaitForPage(t testing.TB, url, want string) {
	t.Helper()
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	Eventually(t, url, func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); string(body) != want {
			return fmt.Errorf("got %q, want %q", body, want)
		}
		return nil
	})
}
