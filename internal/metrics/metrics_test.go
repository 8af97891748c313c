package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/internal/metrics/metricstest"
	"github.com/recalc/recalc/status"
)

func TestEachFigureOfAQueueReachesItsGauge(t *testing.T) {
	text := strings.ReplaceAll(metricstest.Scrape(t, metricstest.Troubled()), `aggregate="troubled"`, "A")
	for _, sample := range []string{
		`queue_ids{A,state="background"} 18000`, `queue_lag_seconds{A} 72`, `source_learned_pace{A} 42.5`,
		`queue_warnings{A,kind="failing_ids"} 2`, `queue_warnings{A,kind="forgotten_ids"} 1`,
		`pass_running{A} 1`, `pass_done_ids{A} 12000`, `pass_listed_ids{A} 30000`, `pass_left_seconds{A} 360`, `pass_listing_failed{A} 1`,
		`outbox_rows{A} 7`, `outbox_oldest_seconds{A} 3`, `outbox_set_aside_keys{A} 2`,
	} {
		assert.Contains(t, text, "\nrecalc_"+sample+"\n")
	}
	assert.Regexp(t, `recalc_source_hold_seconds\{A\} 3[56]\d\d\b`, text)
}

func TestWhatAQueueLacksIsNotReportedAsZero(t *testing.T) {
	text := metricstest.Scrape(t, status.Queue{Name: "q", Source: status.Source{HeldUntil: new(time.Now().Add(-time.Minute))}})
	assert.NotRegexp(t, `outbox|warnings|pass_(left|done|list)`, text)
	assert.Contains(t, text, `recalc_source_hold_seconds{aggregate="q"} 0`+"\n")
	assert.Contains(t, text, `recalc_pass_running{aggregate="q"} 0`+"\n")
}
