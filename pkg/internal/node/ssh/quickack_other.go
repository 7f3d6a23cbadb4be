//go:build !linux

package ssh

import "net"

// ackAtOnce does nothing here: only Linux can turn off delayed acknowledgements for one socket.
func ackAtOnce(conn net.Conn) net.Conn { return conn }
