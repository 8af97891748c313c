// Package rig starts what one trial needs: processes, stores, a slow link and
// the load generator. Everything listens on loopback and ends with its Rig.
package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Rig is the context of one trial. It is cancelled, with the reason, when one
// of its processes ends unbidden.
type Rig struct {
	context.Context
	// Dir is for the trial's files.
	Dir string

	cancel   context.CancelCauseFunc
	cleanups []func()
}

// New returns an empty rig. Close it.
func New(ctx context.Context) (*Rig, error) {
	dir, err := os.MkdirTemp("", "recalc-bench-")
	if err != nil {
		return nil, err
	}
	r := &Rig{Dir: dir}
	r.Context, r.cancel = context.WithCancelCause(ctx)
	r.Defer(func() { _ = os.RemoveAll(dir) })
	return r, nil
}

// Defer has Close call f, latest first.
func (r *Rig) Defer(f func()) { r.cleanups = append(r.cleanups, f) }

// Close ends all that the rig started.
func (r *Rig) Close() {
	r.cancel(nil)
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
}

// Sleep waits for d, unless the rig is cancelled.
func (r *Rig) Sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-r.Done():
		return context.Cause(r)
	}
}

// Await asks done every so often until it reports true or fails.
func (r *Rig) Await(what string, every time.Duration, done func() (bool, error)) error {
	for {
		ok, err := done()
		if err == nil && !ok {
			err = r.Sleep(every)
		}
		if err != nil {
			return fmt.Errorf("awaiting %s: %w", what, err)
		}
		if ok {
			return nil
		}
	}
}

// Process is a child of the harness.
type Process struct {
	process *os.Process
	stop    syscall.Signal
	log     string
	killed  atomic.Bool
	ended   chan struct{}
}

// Spawn starts a program with exactly env, so that no setting leaks in from the shell.
func (r *Rig) Spawn(argv, env []string) (*Process, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.Dir, append([]string{}, env...), &syscall.SysProcAttr{}
	return r.start(cmd, syscall.SIGKILL)
}

// start runs cmd until the rig or the harness ends, and then sends it stop.
func (r *Rig) start(cmd *exec.Cmd, stop syscall.Signal) (*Process, error) {
	log, err := os.CreateTemp(r.Dir, "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Pdeathsig = log, log, stop
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{process: cmd.Process, stop: stop, log: log.Name(), ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		if _ = cmd.Wait(); !p.killed.Load() {
			r.cancel(fmt.Errorf("%s ended (%s):\n%s", filepath.Base(cmd.Path), cmd.ProcessState, p.Tail()))
		}
	}()
	r.Defer(p.Kill)
	return p, nil
}

// Kill ends the process at once, and waits for that.
func (p *Process) Kill() {
	p.killed.Store(true)
	_ = p.process.Signal(p.stop) // fails only if it has ended
	<-p.ended
}

// Signal sends sig.
func (p *Process) Signal(sig os.Signal) error { return p.process.Signal(sig) }

// Tail returns the end of what the process has written.
func (p *Process) Tail() string {
	text, _ := os.ReadFile(p.log) // for a message, which is no worse without it
	return string(text[max(len(text)-1500, 0):])
}

// CPU returns the user and system time that the processes have used, in all their threads.
func CPU(processes ...*Process) (sum time.Duration) {
	for _, p := range processes {
		// The id that clock_getcpuclockid(3) gives. /proc counts only in hundredths of a second.
		sum += clock(int32(^p.process.Pid<<3 | 2))
	}
	return sum
}

// OwnCPU is CPU for the harness, which holds the source and the slow link.
func OwnCPU() time.Duration { return clock(unix.CLOCK_PROCESS_CPUTIME_ID) }

func clock(id int32) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(id, &t) // fails only for a process that has ended, which fails the trial
	return time.Duration(t.Nano())
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}

// AwaitPort waits until a process of the rig has opened addr.
func (r *Rig) AwaitPort(addr string) error {
	return r.Await(addr, 5*time.Millisecond, func() (bool, error) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err == nil, nil
	})
}
