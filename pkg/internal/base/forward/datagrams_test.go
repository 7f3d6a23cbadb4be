package forward

import (
	"context"
	"net"
	"testing"
	"time"
)

func TestEachClientGetsItsOwnAnswers(t *testing.T) {
	listen := func() *net.UDPConn {
		conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	echo, near := listen(), listen()
	go func() {
		for data := make([]byte, 99); ; {
			n, from, err := echo.ReadFrom(data)
			if err != nil {
				return
			}
			_, _ = echo.WriteTo(data[:n], from)
		}
	}()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- ServeDatagrams(ctx, near, func(context.Context) (net.Conn, error) { return net.Dial("udp", echo.LocalAddr().String()) }, func(err error) { t.Error(err) })
	}()
	clients := map[string]*net.UDPConn{"one": listen(), "two": listen()}
	for range 2 {
		for text, client := range clients {
			_, _ = client.WriteTo([]byte(text), near.LocalAddr())
		}
		for text, client := range clients {
			data := make([]byte, 99)
			_ = client.SetReadDeadline(time.Now().Add(time.Minute))
			if n, err := client.Read(data); err != nil || string(data[:n]) != text {
				t.Errorf("%s got %q, %v", text, data[:n], err)
			}
		}
	}
	cancel()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
