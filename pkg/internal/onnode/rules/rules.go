//go:build linux

// Package rules puts a node's packet rules back when a program of the host's has flushed them, as older
// versions of firewalld do at each start and reload. It works from a copy, since their owners may be
// frozen, and nobody would ever write a host port's rules again.
package rules

import (
	"errors"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// settle lets a burst of changes end, and bounds how often the rules are copied.
const settle = 300 * time.Millisecond

// Keep runs until it is stopped. It returns at once if the kernel lacks nftables, and so tells of no change.
func Keep(m machine.Machine) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_NETFILTER)
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: 1 << (unix.NFNLGRP_NFTABLES - 1)})
	}
	if err != nil {
		log.Printf("the kernel tells of no change to its packet rules: %v", err)
		return nil
	}
	k := keeper{m, map[string]string{}}
	for {
		k.look()
		if err := awaitChange(fd); err != nil {
			return os.NewSyscallError("recvfrom", err)
		}
	}
}

// awaitChange drops the messages unread. An overflow is a change like any other.
func awaitChange(fd int) error {
	for flags := 0; ; flags = unix.MSG_DONTWAIT {
		_, _, err := unix.Recvfrom(fd, make([]byte, 1), flags)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return nil
		case err != nil && !errors.Is(err, unix.ENOBUFS) && !errors.Is(err, unix.EINTR):
			return err
		case flags == 0:
			time.Sleep(settle)
		}
	}
}

type keeper struct {
	machine.Machine
	// copies has each table as it last was whole, by program and name.
	copies map[string]string
}

var (
	// A table is whole while it has the hook of the node's own network script.
	whole = regexp.MustCompile(`(?m)^-A [A-Z]+ -j DOZEKUBE-(MASQUERADE|FORWARD|INSIDE)$`)
	// ours matches the node's chains, and the rules that lead to them or name the bridge of its Docker.
	ours = regexp.MustCompile(`(^| -j )(KUBE-|CNI-HOSTPORT-|CNI-DN-|DOZEKUBE-)| dozekube0 `)
)

func (k keeper) look() {
	for _, program := range []string{"iptables", "ip6tables"} {
		saved, err := k.Run("", program+"-save")
		if err != nil {
			continue // A host need not have IPv6.
		}
		for _, name := range []string{"filter", "nat", "mangle"} {
			_, table, _ := strings.Cut("\n"+saved, "\n*"+name+"\n")
			table, _, _ = strings.Cut(table, "COMMIT\n")
			if key := program + " " + name; whole.MatchString(table) {
				k.copies[key] = table
			} else if k.copies[key] != "" {
				log.Printf("the table %s was flushed, and gets the node's rules back", key)
				if _, err := k.Run("*"+name+"\n"+missing(k.copies[key], table)+"COMMIT\n", program+"-restore", "-w", "--noflush"); err != nil {
					log.Print(err)
				}
			}
		}
	}
}

// missing is the input of iptables-restore that gives a table those of our rules that it had. It leaves alone a chain that its owner has
// filled again, and brings back no canary, by whose absence kube-proxy learns to write all its rules.
func missing(had, has string) string {
	present, filled := map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(has) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "-A" {
			present[line], filled[words[1]] = true, true
		}
	}
	var chains, rules strings.Builder
	// first counts a built-in chain's rules that came before any of the host's. It is negative after that.
	first := map[string]int{}
	for line := range strings.Lines(had) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch declared, isChain := strings.CutPrefix(words[0], ":"); {
		case isChain && ours.MatchString(declared) && !filled[declared] && !strings.HasSuffix(declared, "-CANARY"):
			chains.WriteString(":" + declared + " - [0:0]\n")
		case words[0] != "-A":
		case ours.MatchString(words[1]) && !filled[words[1]]:
			rules.WriteString(line)
		case !slices.Contains([]string{"PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"}, words[1]):
		case !ours.MatchString(line):
			first[words[1]] = -1
		case present[line]:
		case first[words[1]] < 0:
			rules.WriteString(line)
		default:
			first[words[1]]++
			rules.WriteString("-I " + words[1] + " " + strconv.Itoa(first[words[1]]) + line[len("-A "+words[1]):])
		}
	}
	return chains.String() + rules.String()
}
