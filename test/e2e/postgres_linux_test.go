package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// backendCPU is the processor time that the server has spent on recalc's open connections.
func (s *shop) backendCPU() map[int]time.Duration {
	rows, _ := s.db.Superuser.Query(s.t.Context(), "select pid from pg_stat_activity where application_name = 'recalc'")
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	require.NoError(s.t, err)
	spent := map[int]time.Duration{}
	for _, pid := range pids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", pid))
		require.NoError(s.t, err)
		spent[pid], err = time.ParseDuration(strings.Fields(string(text))[0] + "ns")
		require.NoError(s.t, err)
	}
	return spent
}

func TestPostgresIdleCost(t *testing.T) {
	if !*full {
		t.Skip("it takes 40 s; add -full")
	}
	s := newShop(t, 10, 1)
	s.Command(0, "watch", "install")
	s.Start()
	time.Sleep(5 * time.Second)
	const period = 35 * time.Second // which has one inspection
	before := s.backendCPU()
	time.Sleep(period)
	var spent time.Duration
	for pid, total := range s.backendCPU() {
		spent += total - before[pid]
	}
	measured(t, "an idle replica with no window costs the database %.2f%% of a core", 100*spent.Seconds()/period.Seconds())
	assert.Less(t, spent, period/100)
}

func TestPostgresSmallChangeOvertakesALargeOne(t *testing.T) {
	sellers := 1_000_000
	if !*full {
		sellers = 25_000
		t.Parallel()
	}
	s := newShop(t, sellers+1, 1)
	s.Command(0, "watch", "install")
	replica := s.Start()
	s.commit(sellers+1, 2)

	s.db.Exec(fmt.Sprintf("update orders set total = 9 where id <= %d", sellers))
	began := time.Now()
	var delays []time.Duration
	for total := 3; total == 3 || s.db.Int("select count(*) from (select from recalc.outbox limit 1) o") > 0; total++ {
		delays = append(delays, s.commit(sellers+1, total))
		time.Sleep(100 * time.Millisecond)
	}
	for ids := range slices.Chunk(testenv.IDs("", sellers), 1000) {
		testenv.Await(t, "every value", func() bool {
			pipe := s.Store.Client.Pipeline()
			for _, id := range ids {
				n, _ := strconv.Atoi(id[1:])
				pipe.Get(t.Context(), fmt.Sprint("shop_stats_", n+1))
			}
			replies, _ := pipe.Exec(t.Context())
			return strings.Count(fmt.Sprint(replies), `"revenue":9,`) == len(ids)
		})
	}
	measured(t, "%d ids were caught up and checked in %s", sellers, time.Since(began).Round(time.Millisecond))
	within(t, 2*time.Second, slices.Max(delays), "the slowest one-row change")

	process, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", replica.PID()))
	require.NoError(t, err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(process)[1]))
	require.NoError(t, err)
	measured(t, "the replica's peak was %d MB", peak>>10)
	assert.Less(t, peak>>10, 150)
}
