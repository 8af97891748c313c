package e2e

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/internal/testenv"
)

var exact = flag.Bool("exact", false, "hold times and rates to their targets, which needs a quiet machine")

var full = flag.Bool("full", false, "run the large tests at full size, which takes minutes")

// slack is how far a busy machine may overrun a time without failing a test.
const slack = 5 * time.Second

func TestMain(m *testing.M) {
	testenv.Overlap(10)
	m.Run()
}

func measured(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Logf("measured: %s: %s", t.Name(), fmt.Sprintf(format, args...))
}

// within logs how long something took, and fails the test if that is too long.
func within(t *testing.T, target, took time.Duration, what string) {
	t.Helper()
	measured(t, "%s: %s (target %s)", what, took.Round(100*time.Microsecond), target)
	if !*exact {
		target += slack
	}
	assert.LessOrEqual(t, took, target, what)
}
