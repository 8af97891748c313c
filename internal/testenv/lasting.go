package testenv

import (
	"regexp"
	"strings"
	"testing"

	"github.com/recalc/recalc/internal/keys"
)

var lasting = regexp.MustCompile(`_queues$|:(workers|owner|sweep|settings)\{|_recalc_(queue-)?heartbeat`)

// Lasting reports whether key is a record that does not grow with the work, and
// so is there while a fleet is at rest.
func Lasting(key string) bool { return lasting.MatchString(key) }

// AwaitCheck waits for the check for missing values that follows a pass of the
// built-in aggregate. A value that is deleted then stays missing until the next.
func (s *Server) AwaitCheck(t testing.TB) {
	t.Helper()
	Await(t, "the check for missing values", func() bool {
		return !strings.Contains(s.Queue.Client.HGet(t.Context(), keys.Sibling(QueueKey, "sweep"), "pass").Val(), `"checkAt":0,`)
	})
}
