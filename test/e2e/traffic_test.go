package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
)

// traffic is a caller for each replica, which posts new ids and reads old ones.
// No id is posted twice or read, so nothing can make up for one that is lost.
type traffic struct {
	rig  *rig
	stop func()

	mu       sync.Mutex
	posts    []post
	badReads []testenv.Reply
}

type post struct {
	replica *testenv.Replica
	ids     []string
	sent    time.Time
	reply   testenv.Reply
}

func (p post) accepted() bool { return p.reply.Status == http.StatusAccepted }

// readIDs are the ids that traffic reads; enough to fall on every shard.
var readIDs = testenv.IDs("read", 12)

// startTraffic returns once every replica has accepted some.
func (r *rig) startTraffic(replicas ...*testenv.Replica) *traffic {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	var callers sync.WaitGroup
	tr := &traffic{rig: r, stop: func() { cancel(); callers.Wait() }}
	r.t.Cleanup(tr.stop)
	for _, replica := range replicas {
		callers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				tr.turn(replica, n)
				sleep.For(ctx, 40*time.Millisecond)
			}
		})
	}
	tr.awaitAccepted(time.Now(), replicas...)
	return tr
}

func (tr *traffic) turn(replica *testenv.Replica, n int) {
	p := post{replica: replica, ids: testenv.IDs(fmt.Sprintf("%s-%d", replica.Name, n), 3), sent: time.Now()}
	p.reply = replica.Enqueue(p.ids...)
	read := replica.Read(readIDs[n%len(readIDs)])
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.posts = append(tr.posts, p)
	if read.Version() == 0 {
		tr.badReads = append(tr.badReads, read)
	}
}

// since returns the answered posts that were sent after start.
func (tr *traffic) since(start time.Time) []post {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(tr.posts), func(p post) bool { return p.sent.Before(start) })
}

// awaitPosts waits until n posts that were sent after start have been answered.
func (tr *traffic) awaitPosts(start time.Time, n int) (posts []post) {
	tr.rig.t.Helper()
	testenv.Await(tr.rig.t, "more traffic", func() bool {
		posts = tr.since(start)
		return len(posts) >= n
	})
	return posts
}

// awaitAccepted waits until each replica has accepted ten posts in a row that
// were sent after start. It returns how long after start the last such run began.
func (tr *traffic) awaitAccepted(start time.Time, replicas ...*testenv.Replica) (resumed time.Duration) {
	tr.rig.t.Helper()
	for _, replica := range replicas {
		testenv.Await(tr.rig.t, replica.Name+" to accept steadily", func() bool {
			var run []post
			for _, p := range tr.since(start) {
				if p.replica != replica {
					continue
				}
				if run = append(run, p); !p.accepted() {
					run = nil
				} else if len(run) == 10 {
					resumed = max(resumed, run[0].sent.Add(run[0].reply.Took).Sub(start))
					return true
				}
			}
			return false
		})
	}
	return resumed
}

// finish stops the traffic, and checks that every read was answered, that every
// post got a 202 or a 503, and that every accepted id is loaded. It returns the
// accepted ids and the number of refused posts.
func (tr *traffic) finish() (accepted []string, refused int) {
	t := tr.rig.t
	t.Helper()
	tr.stop()
	for _, p := range tr.posts {
		if p.accepted() {
			accepted = append(accepted, p.ids...)
		} else {
			require.Equal(t, http.StatusServiceUnavailable, p.reply.Status, p.reply)
			refused++
		}
	}
	assert.Empty(t, tr.badReads, "reads fail open")

	tr.posts[0].replica.AwaitIdle()
	lost := slices.DeleteFunc(slices.Clone(accepted), func(id string) bool { return tr.rig.Source.Count(id) > 0 })
	measured(t, "%d ids accepted, %d lost; %d posts refused; %d of %d reads failed", len(accepted), len(lost), refused, len(tr.badReads), len(tr.posts))
	assert.Empty(t, lost, "accepted and never recomputed")
	return accepted, refused
}
