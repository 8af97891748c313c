package rig

import (
	"bytes"
	"net"
	"time"
)

// Delayed returns an address that leads to target and adds delay to each round
// trip. Like a long wire, it carries many replies at once.
func (r *Rig) Delayed(target string, delay time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	r.Defer(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target, delay)
		}
	}()
	return listener.Addr().String(), nil
}

func relay(client net.Conn, target string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		forward(client, func(data []byte) { _, _ = server.Write(data) }) // a broken side fails its next read
	}()

	type piece struct {
		data []byte
		due  time.Time
	}
	wire := make(chan piece, 1024)
	go func() {
		defer close(wire)
		forward(server, func(data []byte) { wire <- piece{bytes.Clone(data), time.Now().Add(delay)} })
	}()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		_, _ = client.Write(p.data)
	}
}

func forward(from net.Conn, pass func([]byte)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		pass(buffer[:n])
	}
}
