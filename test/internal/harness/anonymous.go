package harness

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
)

// AnswersAnonymously fails unless the API server gives each path its status when asked without credentials.
func (h *H) AnswersAnonymously(statuses map[string]int) (err error) {
	h.T.Helper()
	server := h.Kubectl("config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}")
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for path, want := range statuses {
		response, getErr := client.Get(server + path)
		if getErr != nil {
			return getErr
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			err = errors.Join(err, fmt.Errorf("%s answers %s, want %d", path, response.Status, want))
		}
	}
	return err
}
