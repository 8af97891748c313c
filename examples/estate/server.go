package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"syscall"

	"github.com/recalc/recalc/internal/embedded"
)

// startEmbedded starts a store that has no ACLs, so all services share one login.
func startEmbedded() (urls map[string]string, stop func(), err error) {
	server, err := embedded.Start()
	if err != nil {
		return nil, nil, err
	}
	urls = map[string]string{}
	for _, login := range logins() {
		urls[login.Name] = server.URL()
	}
	return urls, server.Close, nil
}

// startServer runs program, a Redis 7 or Valkey server, with a login for each service.
func startServer(program string) (urls map[string]string, stop func(), err error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	addr := free.Addr().(*net.TCPAddr)
	free.Close()

	settings := fmt.Sprintf("bind 127.0.0.1\nport %d\nsave \"\"\nmaxmemory 200mb\nmaxmemory-policy volatile-lru\nuser default off\n", addr.Port)
	users := logins()
	for _, user := range users {
		line, err := user.Line()
		if err != nil {
			return nil, nil, err
		}
		settings += line + "\n"
	}
	server := exec.Command(program, "-")
	server.Stdin = strings.NewReader(settings)
	output, err := server.StdoutPipe()
	if err == nil {
		server.Stderr = server.Stdout
		err = server.Start()
	}
	if err != nil {
		return nil, nil, err
	}
	stop = func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	}
	var said bytes.Buffer
	for lines := bufio.NewScanner(io.TeeReader(output, &said)); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return storeURLs(addr.String(), users), stop, nil
		}
	}
	stop()
	return nil, nil, fmt.Errorf("%s did not start; the ACLs need Redis 7 or Valkey:\n%s", program, &said)
}
