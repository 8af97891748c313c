package model

import (
	"iter"

	"github.com/recalc/recalc/internal/entries"
)

// fate is what becomes of a command.
type fate string

const (
	answered  fate = "answered"
	replyLost fate = "runs, reply lost"
	late      fate = "times out, runs later"
	neverRuns fate = "lost"
	// To a command of the store, throttled is the same as neverRuns.
	throttled fate = "throttled"
)

// process is a producer, worker or reader that stops before each of its steps.
type process struct {
	*world
	name string
	// next names the step that it waits to take, and fate is set before it does.
	next string
	fate fate

	resume func() (string, bool)
	kill   func()
	yield  func(string) bool

	// What it would renew.
	claim  string
	leases []entries.Lease
}

// command is one that is still on its way to the store.
type command struct {
	name string
	run  func()
}

type killed struct{}

func (w *world) spawn(name string, life func(*process)) *process {
	p := &process{world: w, name: name}
	p.resume, p.kill = iter.Pull(func(yield func(string) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				panic(r)
			}
		}()
		p.yield = yield
		life(p)
	})
	p.step(answered)
	return p
}

// step lets the process take its next step, and reports whether it has more.
func (p *process) step(f fate) (alive bool) {
	p.fate = f
	p.next, alive = p.resume()
	return alive
}

// await returns when it is the process's turn to take the named step.
func (p *process) await(step string) {
	if !p.yield(step) {
		panic(killed{})
	}
}

// send is a step that goes to the store. It reports whether a reply came.
func send[T any](p *process, step string, run func() T) (reply T, ok bool) {
	p.await(step)
	switch p.fate {
	case answered:
		return run(), true
	case replyLost:
		run()
	case late:
		p.delayed = append(p.delayed, command{p.name + ": " + step, func() { run() }})
	}
	return reply, false
}

// post is send for a command whose reply says nothing.
func post(p *process, step string, run func()) bool {
	_, ok := send(p, step, func() bool { run(); return true })
	return ok
}
