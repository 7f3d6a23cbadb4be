// Package tunnel makes a cluster's Services reachable from the user's machine.
package tunnel

import "github.com/dozekube/dozekube/pkg/internal/base/forward"

// Dialer opens the far end of one connection.
type Dialer = forward.Dialer
