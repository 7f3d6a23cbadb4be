package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestRetryEndsOnSuccessAPermanentErrorOrTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct{ third, want error }{{nil, nil}, {Permanent(io.ErrClosedPipe), io.ErrClosedPipe}, {io.EOF, context.DeadlineExceeded}} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			tries := 0
			err := Retry(ctx, func(context.Context) error {
				if tries++; tries == 3 {
					return c.third
				}
				return io.EOF
			})
			cancel()
			if timedOut := errors.Is(c.want, context.DeadlineExceeded); !errors.Is(err, c.want) || errors.Is(err, io.EOF) != timedOut || (tries > 3) != timedOut {
				t.Errorf("want %v, got %v after %d tries", c.want, err, tries)
			}
		}
	})
}

func TestUntilListsAgainWhenTheWatchIsLost(t *testing.T) {
	pod := func(name string) string {
		return `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "` + name + `"}}`
	}
	list := func(item string) string { return `{"apiVersion": "v1", "kind": "PodList", "items": [` + item + `]}` }
	answers := make(chan string, 4)
	for _, answer := range []string{
		list(pod("a")), `{"type": "ADDED", "object": ` + pod("b") + `}`,
		list(pod("c")), `{"type": "DELETED", "object": ` + pod("c") + `}`,
	} {
		answers <- answer
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, <-answers)
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	var seen []int
	err = Until(t.Context(), client, Pods, "", metav1.ListOptions{}, func(pods []*corev1.Pod) (bool, error) {
		seen = append(seen, len(pods))
		return len(pods) == 0, nil
	})
	// Changes that arrive together may be judged together.
	if err != nil || len(answers) > 0 || seen[0] != 1 || seen[len(seen)-1] != 0 {
		t.Errorf("saw %v pods: %v", seen, err)
	}
}
