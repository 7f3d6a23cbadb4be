//go:build linux

package agent

import (
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
)

func TestWhatAKubeletSendsAsKeepAlivesIsNoData(t *testing.T) {
	for sizes, want := range map[[2]int]bool{
		{24, 24}: false, {30, 30}: false, {32, 32}: false, {36, 36}: false, {24, 24 + 24 + 26 + 26}: false, {34, 34 + 34}: false, {39, 39}: false, {0, 0}: false,
		{31, 31}: true, {48, 48}: true, {26, 26 + 26 + 23}: true, {26, 26 + 26 + 1000}: true, {0, 100}: true,
	} {
		if got := carriesData(traffic.Packet{FirstRecord: sizes[0], Payload: sizes[1]}, false); got != want {
			t.Errorf("%d bytes that begin with a record of %d: %v", sizes[1], sizes[0], got)
		}
	}
}

func TestOneKeyIsToldFromTheFieldsOfAPing(t *testing.T) {
	for name, c := range map[string]struct {
		records []int
		isData  bool
	}{
		"a ping, field by field":       {[]int{24, 24, 26, 26}, false},
		"a ping and an answer":         {[]int{24, 24, 26, 26, 34}, false},
		"a framed ping":                {[]int{30, 30, 32, 32}, false},
		"a framed ping in two groups":  {[]int{38, 42}, false},
		"two framed pings in a record": {[]int{94}, false},
		"a WebSocket's own ping":       {[]int{28}, false},
		"a key":                        {[]int{30}, true},
		"an arrow key":                 {[]int{32}, true},
		"two keys":                     {[]int{30, 30}, true},
		"a key beside a ping":          {[]int{28, 30, 28}, true},
		"two bytes without a frame":    {[]int{26, 26, 24}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var gathered trickles
			var isData atomic.Bool
			for _, size := range c.records {
				if carriesData(traffic.Packet{FirstRecord: size, Payload: size}, true) {
					isData.Store(true)
				}
				gathered.add(netip.AddrPort{}, size, func() { isData.Store(true) })
				time.Sleep(10 * time.Millisecond)
			}
			time.Sleep(gatherTime)
			if isData.Load() != c.isData {
				t.Errorf("%s is data: %v", name, isData.Load())
			}
		})
	}
}
