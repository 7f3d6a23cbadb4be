package loop

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

func TestRunActsOnlyOnCurrentMirrorsAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(filepath.Join(t.TempDir(), "status.json"), log.New(t.Output(), "", 0))
		first, second := Watch[Object](l, "/first", ""), Watch[Object](l, "/second", "")
		l.API, l.watches = &kubeapi.Client{}, nil // The test feeds the mirrors.
		failures := make(chan error, 1)
		go func() {
			_ = l.Run(t.Context(), func(context.Context) (any, error) {
				select {
				case err := <-failures:
					return nil, err
				default:
					return len(first.All()), nil
				}
			})
		}()
		want := func(when, status string) {
			t.Helper()
			synctest.Wait()
			if got, _ := os.ReadFile(l.StatusFile); string(got) != status {
				t.Fatalf("%s, the status is %q, not %q", when, got, status)
			}
		}
		one := &Object{}
		first.Replace([]*Object{one})
		want("before every mirror is filled", "")
		second.Replace(nil)
		want("once they are", "1\n")

		second.Fail(errors.New("lost"))
		first.Delete(one)
		want("while one is out of date", "1\n")
		failures <- errors.New("refused")
		second.Replace(nil)
		want("after a failed pass", "1\n")
		time.Sleep(retryDelay)
		want("after the retry", "0\n")
	})
}
