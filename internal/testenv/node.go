package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/stretchr/testify/require"
)

// Node is one server process. Its methods, like the faults of [Server], are
// for one goroutine at a time.
type Node struct {
	// Addr is the node's host and port, which a restart keeps.
	Addr string
	// Client talks to this node alone, with every right.
	Client *redis.Client

	d        *deployment
	dir      string
	port     reservation
	id       string // its name in a cluster or among sentinels
	sentinel bool
	process  *process
}

// Freeze stops the process with SIGSTOP: its sockets stay open and silent.
func (n *Node) Freeze() {
	n.d.spoiled = true
	n.process.freeze()
}

// Thaw lets a frozen process go on.
func (n *Node) Thaw() { n.process.thaw() }

// Kill ends the process with SIGKILL.
func (n *Node) Kill() {
	n.d.spoiled = true
	n.process.kill()
}

// Restart kills the process if it runs, starts it again on the same port and
// waits for it to answer. Only what it had persisted survives.
func (n *Node) Restart() {
	n.Kill()
	n.start()
	n.awaitAnswer()
}

// Follow makes the node a replica of primary, and waits until it has caught up.
func (n *Node) Follow(primary *Node) {
	n.Do("REPLICAOF", "127.0.0.1", primary.port.port)
	Await(n.d.t, n.Addr+" to follow "+primary.Addr, n.healthy)
}

// Up reports whether the process is neither dead nor frozen.
func (n *Node) Up() bool { return !n.process.frozen && !n.process.ended() }

// Do runs a command on this node, and fails the test if it fails.
func (n *Node) Do(args ...any) *redis.Cmd {
	n.d.t.Helper()
	cmd := n.Client.Do(context.Background(), args...)
	require.NoErrorf(n.d.t, cmd.Err(), "%v on %s", args[0], n.Addr)
	return cmd
}

// Info returns one field of INFO, or "" if the node lacks it or does not answer.
func (n *Node) Info(section, field string) string {
	for line := range strings.Lines(n.Client.Info(context.Background(), section).Val()) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func (n *Node) isPrimary() bool { return n.Up() && n.Info("replication", "role") == "master" }

func (n *Node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *Node) write(name string, lines ...string) {
	require.NoError(n.d.t, os.WriteFile(n.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

// configure writes the node's configuration: what all nodes share, then lines.
func (n *Node) configure(lines ...string) {
	shared := []string{"bind 127.0.0.1", fmt.Sprintf("port %d", n.port.port), fmt.Sprintf("dir %q", n.dir)}
	n.write("server.conf", append(shared, lines...)...)
}

func (n *Node) start() {
	cmd := exec.Command(n.d.program.path, n.path("server.conf"))
	if n.sentinel {
		cmd.Args = append(cmd.Args, "--sentinel")
	}
	n.process = spawn(n.d.t, cmd, n.path("log"))
}

func (n *Node) awaitAnswer() {
	Await(n.d.t, n.Addr+" to answer", func() bool {
		require.Falsef(n.d.t, n.process.ended(), "the server exited:\n%s", tail(n.path("log"), 20))
		return listening(n.Addr) && n.Client.Ping(context.Background()).Err() == nil
	})
}

// connect gives the node a Client until the test ends.
func (n *Node) connect(t testing.TB) {
	opts := adminOptions(n.Addr)
	opts.TLSConfig = n.d.clientTLS()
	if n.sentinel {
		opts.Password = ""
	}
	client := redis.NewClient(opts.Simple())
	t.Cleanup(func() { client.Close() })
	n.Client = client
}

// adminOptions are those of the clients through which tests look at a store.
func adminOptions(addrs ...string) *redis.UniversalOptions {
	return &redis.UniversalOptions{
		Addrs:                    addrs,
		Password:                 adminPassword,
		Protocol:                 2,
		DialerRetries:            1,
		ReadTimeout:              10 * time.Second,
		PoolSize:                 32,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}
