package autopause

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// testCycles aims 20 callers at the moment of freezing until the cluster has
// paused and woken so many times. Each makes a new connection and never retries.
func testCycles(t *testing.T, c cluster, cycles int) {
	const callers = 20
	call := c.quickCall()
	const short = 50 * time.Millisecond
	c.shortenInterval(short)
	wakes := c.wakeCounter(":")
	c.asleep()

	// The delay shrinks after a round that found the cluster asleep, and grows
	// after one that came too early. So it hovers at the moment of freezing.
	random := rand.New(rand.NewPCG(1, 2))
	first, delay, early := wakes(), 2*short, 0
	for seen := first; seen < first+cycles; {
		errs := make([]error, callers)
		var wg sync.WaitGroup
		for i := range errs {
			wait := delay + time.Duration(random.Int64N(int64(10*time.Millisecond)))
			wg.Go(func() {
				time.Sleep(wait)
				errs[i] = call()
			})
		}
		wg.Wait()
		if err := errors.Join(errs...); err != nil {
			t.Fatalf("in cycle %d: %v", seen-first, err)
		}
		if now := wakes(); now > seen {
			seen, delay = now, delay*90/100
		} else if early, delay = early+1, delay*140/100+time.Millisecond; delay > harness.Patience/10 {
			t.Fatalf("it no longer sleeps: %+v", c.Status().AutoPause)
		}
	}
	t.Logf("%d cycles, and %d rounds that came just before the freeze; the last delay was %s", cycles, early, delay)
	if early == 0 {
		t.Fatal("no round came close to the moment of freezing")
	}
}

// quickCall returns a call to the API on a new connection, with no retry, that costs far less than kubectl.
func (c cluster) quickCall() func() error {
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	if err != nil {
		c.T.Fatal(err)
	}
	credentials, err := rest.TLSConfigFor(config)
	if err != nil {
		c.T.Fatal(err)
	}
	// Thousands of full handshakes would be most of this test's work.
	credentials.ClientSessionCache, credentials.CurvePreferences = tls.NewLRUClientSessionCache(1), []tls.CurveID{tls.X25519}
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: credentials, DisableKeepAlives: true}}
	return func() error {
		response, err := client.Get(config.Host + "/api/v1/namespaces/default")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), `"Active"`)) {
			err = fmt.Errorf("%s: %s", response.Status, body)
		}
		return err
	}
}

// shortenInterval gives the daemon a shorter interval than the addon allows. The next change of a setting puts the unit right.
func (c cluster) shortenInterval(interval time.Duration) {
	c.T.Helper()
	c.SSH(fmt.Sprintf("sed -i 's/--interval=[^ ]*/--interval=%s/' /etc/systemd/system/auto-pause.service; systemctl daemon-reload; systemctl restart auto-pause", interval))
}

// wakeCounter reads the daemon's count through one open session, which is much
// quicker than a login each time. It runs a script before each reading.
func (c cluster) wakeCounter(script string) func() int {
	cmd := c.Command("ssh", "--", "while read -r _; do "+script+"; /opt/dozekube/bin/auto-pause status; done")
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		c.T.Fatal(err)
	}
	c.T.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	decoder := json.NewDecoder(output)
	return func() int {
		var status struct{ Wakes int }
		if _, err := fmt.Fprintln(input); err != nil {
			c.T.Fatal(err)
		}
		if err := decoder.Decode(&status); err != nil {
			c.T.Fatal(err)
		}
		return status.Wakes
	}
}
