//go:build linux && long

package sshhost

import "testing"

func TestLongFirewallsTheOtherWayRound(t *testing.T) {
	testFirewalls(newLabWith(t, true), ufw, firewalld, "--ip-family=dual", "--pod-network-cidr=172.29.0.0/16,fd01::/48", "--apiserver-port=6443")
}
