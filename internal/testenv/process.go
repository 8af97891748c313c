package testenv

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// janitor is a shell that waits for the test binary to end, then removes the
// scratch directory and kills its own process group, which holds exactly the
// processes started here. Cleanup functions cannot do that: they do not run
// after a timeout or an interrupt, and some servers outlast one test.
type janitor struct {
	dir   string
	group int
	alive io.Closer // the shell's input, which the system closes when we end
}

var startJanitor = sync.OnceValues(func() (*janitor, error) {
	dir, err := os.MkdirTemp("", "recalc-test-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", `trap '' HUP; read -r _; rm -rf "$0"; kill -s KILL -- "-$$"`, dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	alive, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &janitor{dir: dir, group: cmd.Process.Pid, alive: alive}, nil
})

// scratchDir makes a directory that lasts as long as the test binary.
func scratchDir(t testing.TB) string {
	j, err := startJanitor()
	require.NoError(t, err)
	dir, err := os.MkdirTemp(j.dir, "")
	require.NoError(t, err)
	return dir
}

// process is a child that can be signalled. It needs no goroutine, so a server
// kept for later tests does not look like a leak.
type process struct {
	pid int

	mu     sync.Mutex
	status *syscall.WaitStatus // set once reaped, after which pid may be another's
	frozen bool
}

// spawn starts cmd with its output appended to the file at logPath.
func spawn(t testing.TB, cmd *exec.Cmd, logPath string) *process {
	j, err := startJanitor()
	require.NoError(t, err)
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, j.group
	dieWithParent(cmd.SysProcAttr)
	require.NoError(t, cmd.Start())
	p := &process{pid: cmd.Process.Pid}
	require.NoError(t, cmd.Process.Release())
	return p
}

func (p *process) signal(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status == nil {
		_ = syscall.Kill(p.pid, sig) // Cannot fail for a child that is not reaped.
	}
}

// wait reports whether the process has ended, after waiting as options say.
func (p *process) wait(options int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.status == nil {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(p.pid, &status, options, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid != p.pid || !status.Exited() && !status.Signaled() {
			return false
		}
		p.status = &status
	}
	return true
}

func (p *process) ended() bool { return p.wait(syscall.WNOHANG) }

// freeze returns once every thread has stopped.
func (p *process) freeze() {
	if !p.frozen {
		p.signal(syscall.SIGSTOP)
		p.wait(syscall.WUNTRACED)
		p.frozen = true
	}
}

func (p *process) thaw() {
	p.signal(syscall.SIGCONT)
	p.frozen = false
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	p.wait(0)
}

// reservation keeps a TCP port for one process across its restarts. It lies
// below the range that systems give to outgoing connections, and the UDP port
// of the same number is held so that other test binaries pass it over.
type reservation struct {
	port int
	io.Closer
}

// clusterBusOffset is the distance from a node's port to its cluster bus port.
const clusterBusOffset = 10000

func reservePort(t testing.TB) reservation {
	for range 100 {
		port := 12000 + rand.IntN(clusterBusOffset)
		held, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		if free(port) && free(port+clusterBusOffset) {
			return reservation{port, held}
		}
		held.Close()
	}
	t.Fatal("found no free port")
	return reservation{}
}

func free(port int) bool {
	// A child forked meanwhile would keep the socket bound until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// tail returns the last lines of the file at path.
func tail(path string, lines int) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// listening reports whether a process started here has opened its port yet.
func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
