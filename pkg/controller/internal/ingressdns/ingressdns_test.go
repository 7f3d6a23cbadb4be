package ingressdns

import (
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

func TestAnswer(t *testing.T) {
	node, hosts := netip.MustParseAddr("192.0.2.2"), &hostList{[]string{"web.test", "*.apps.test"}}
	for _, c := range []struct {
		name    string
		kind    dnsmessage.Type
		hosts   *hostList
		code    dnsmessage.RCode
		answers int
	}{
		{"web.test.", dnsmessage.TypeA, hosts, dnsmessage.RCodeSuccess, 1},
		{"WeB.Test.", dnsmessage.TypeA, hosts, dnsmessage.RCodeSuccess, 1},
		{"web.test.", dnsmessage.TypeAAAA, hosts, dnsmessage.RCodeSuccess, 0},
		{"a.apps.test.", dnsmessage.TypeA, hosts, dnsmessage.RCodeSuccess, 1},
		{"a.b.apps.test.", dnsmessage.TypeA, hosts, dnsmessage.RCodeNameError, 0},
		{"apps.test.", dnsmessage.TypeA, hosts, dnsmessage.RCodeNameError, 0},
		{"web.test.", dnsmessage.TypeA, nil, dnsmessage.RCodeServerFailure, 0},
	} {
		m := dnsmessage.Message{Header: dnsmessage.Header{ID: 7}, Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(c.name), Type: c.kind, Class: dnsmessage.ClassINET}}}
		query, err := m.Pack()
		if err != nil {
			t.Fatal(err)
		}
		response := answer(query, c.hosts, layout.Addresses{node})
		if err := m.Unpack(response); err != nil || m.ID != 7 || m.RCode != c.code || len(m.Answers) != c.answers {
			t.Fatalf("%+v: got %+v, %v", c, m, err)
		}
		if c.answers > 0 && m.Answers[0].Body.(*dnsmessage.AResource).A != node.As4() {
			t.Errorf("%s is at %v", c.name, m.Answers[0].Body)
		}
		if answer(response, hosts, layout.Addresses{node}) != nil || answer(query[:len(query)-3], hosts, layout.Addresses{node}) != nil {
			t.Error("it answered a response or a broken question")
		}
	}
}
