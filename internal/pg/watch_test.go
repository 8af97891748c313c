package pg_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

func TestEveryKindOfWriteRecomputesItsIDsAndNoOthers(t *testing.T) {
	t.Parallel()
	db, r := newShop(t)
	for _, c := range []struct{ name, sql, ids string }{
		{"insert", "insert into orders values (3, 3, 0.10)", "3"},
		{"update", "update orders set total = 12345678901234567890.123456789 where id = 3", "3"},
		{"upsert", "insert into orders values (3, 3, 7), (4, 4, 8) on conflict (id) do update set total = excluded.total", "3 4"},
		{"merge", "merge into orders o using (values (4), (5)) v (id) on o.id = v.id when matched then delete when not matched then insert values (5, 5, 1)", "4 5"},
		{"a row that moves", "update orders set seller_id = 2 where id = 1", "1 2"},
		{"a key that becomes null", "update orders set seller_id = null where id = 5", "5"},
		{"a null key", "insert into orders values (6, null); insert into order_lines values (null), (6)", ""},
		{"through a join", "insert into order_lines values (3, 9)", "3"},
		{"many rows", "insert into orders select g, 4 + g % 2 from generate_series(100, 199) g", "4 5"},
		{"many rows that move", "update orders set seller_id = 1 where id >= 100 and seller_id = 4", "1 4"},
		{"many rows that go", "delete from orders where id >= 100", "1 5"},
		{"no row", "update orders set total = 0 where false", ""},
		{"as logical replication applies it", "set local session_replication_role = replica; update orders set total = 77 where id = 2", "2"},
		{"a rollback", "begin; update orders set total = 99; rollback", ""},
		{"a savepoint", "begin; update orders set total = 5 where id = 3; savepoint s; update orders set total = 6; rollback to s; commit", "3"},
		{"a cascade", "delete from orders where id = 3", "3"},
		{"enqueue", "select recalc.enqueue('shop', 'stats', '1', '4', null)", "1 4"},
		{"enqueue rolled back", "begin; select recalc.enqueue('shop', 'stats', '1'); rollback", ""},
	} {
		r.takeLoaded()
		_, err := db.Superuser.Exec(t.Context(), c.sql)
		require.NoError(t, err, c.name)
		r.awaitRest()
		assert.Equal(t, c.ids, strings.Join(r.takeLoaded(), " "), c.name)
		r.awaitShop()
	}

	conn, err := db.Owner.Acquire(t.Context())
	require.NoError(t, err)
	defer conn.Release()
	_, err = conn.Conn().PgConn().CopyFrom(t.Context(), strings.NewReader("7\t4\t3.5\n8\t5\t4\n"), "copy orders from stdin")
	require.NoError(t, err)
	r.awaitShop()

	db.Exec("delete from sellers where id = 2")
	testenv.Await(t, "an absence", func() bool { return r.stored("2") == load.Absent })
	db.Exec("truncate orders cascade")
	r.awaitShop()

	_, err = db.Owner.Exec(t.Context(), "select recalc.enqueue('shop', 'stat', '1')")
	assert.ErrorContains(t, err, "recalc has no aggregate 'stat' in the service 'shop'")
}

func TestCommitsOutOfOrderAreAllRelayed(t *testing.T) {
	t.Parallel()
	db, r := newShop(t)
	early := begin(t, db, "update orders set total = 11 where id = 1")
	db.Exec("update orders set total = 22 where id = 2")
	r.awaitShop()
	require.NoError(t, early.Commit(t.Context()))
	r.awaitShop()
}

// A trigger that looked the seller up would find seller 1, and leave seller 2 without the line.
func TestLookupFollowsTheCommit(t *testing.T) {
	t.Parallel()
	db, r := newShop(t)
	line := begin(t, db, "insert into order_lines values (1, 5)")
	db.Exec("update orders set seller_id = 2 where id = 1")
	r.awaitShop()
	r.awaitRest()
	require.NoError(t, line.Commit(t.Context()))
	r.awaitShop()
	assert.JSONEq(t, `{"items":5,"revenue":30}`, r.stored("2"))
}

func TestCommitWhileNoReplicaRuns(t *testing.T) {
	t.Parallel()
	db, r := newShop(t)
	r.stop()
	db.Exec("update orders set total = 42 where id = 1")
	start(t, db, r.store, define(t, db.URL(), shopFile())).awaitShop()
}

const eventsQuery = `select s.id, (select sum(n) from events_view where seller = s.id) * (select max(rate) from rates) as n from sellers s where id in (%s)`

// newEvents is newShop for a partitioned table, read through a view.
func newEvents(t *testing.T) (db *testenv.Postgres, awaitEqual func()) {
	db = testenv.NewPostgres(t)
	db.Exec(shopTables + `create table rates as select 1 as rate;
		create table events (day integer, seller integer, n integer) partition by list (day);
		create table monday partition of events for values in (1);
		create view events_view as select seller, n from events;
		create table loose (like events);
		insert into loose values (3, 3, 30); insert into events values (1, 1, 1)`)
	d := define(t, db.URLOf(testenv.PostgresSuperuser), file(fmt.Sprintf(eventsQuery, "{ids}"),
		"{sellers: id, events: seller, rates: all}", "sweep: {query: select id from sellers}"))
	d.install(t)
	r := start(t, db, testenv.InMemory(t), d)
	awaitEqual = func() {
		t.Helper()
		r.awaitEqual(fmt.Sprintf(eventsQuery, "select id from sellers"))
		r.awaitRest()
	}
	awaitEqual()
	return db, awaitEqual
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	db, awaitEqual := newEvents(t)
	for _, sql := range []string{
		"create table tuesday partition of events for values in (2); insert into tuesday values (2, 2, 5)",
		"update events set day = 1, seller = 4 where seller = 2",
		"update rates set rate = 3",
		"alter table events attach partition loose for values in (3)",
		"alter table events detach partition loose",
	} {
		db.Exec(sql)
		awaitEqual()
	}
}

func TestChangesThatFireNoTriggerStartOver(t *testing.T) {
	t.Parallel()
	for name, sql := range map[string]string{
		"one partition truncated": "truncate monday",
		"view replaced":           "create or replace view events_view as select seller, n + 1 as n from events",
		"column rewritten":        "alter table rates alter rate type integer using rate * 7",
		"trigger off and on": `do $$ declare name text := (select tgname from pg_trigger where tgrelid = 'monday'::regclass); begin
			execute format('alter table monday disable trigger %I; update monday set n = 9; alter table monday enable always trigger %1$I', name); end $$`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, awaitEqual := newEvents(t)
			db.Exec(sql)
			awaitEqual()
		})
	}
}

func TestFullQueueLeavesRowsInTheOutbox(t *testing.T) {
	t.Parallel()
	db, r := newShop(t, "max_queue_size: 8")
	require.NoError(t, r.Pause(t.Context()))
	db.Exec("insert into sellers select generate_series(6, 45)")
	testenv.Await(t, "status to show what does not fit", func() bool {
		q := r.status()
		return q.Depth == 8 && q.Outbox.Rows == 32 && q.Outbox.OldestSeconds > 0
	})
	assert.Empty(t, r.warning("relay_failing"))
	require.NoError(t, r.Resume(t.Context()))
	r.awaitShop()
}

func TestDeadStoreLeavesRowsInTheOutbox(t *testing.T) {
	t.Parallel()
	db, store := testenv.NewPostgres(t), testenv.Real(t, testenv.On(testenv.Standalone))
	db.Exec(shopTables)
	d := define(t, db.URL(), file(fmt.Sprintf(shopQuery, "{ids}"), shopWatch))
	d.install(t)
	r := start(t, db, store, d)
	r.awaitRest()
	store.Kill()
	db.Exec("update orders set total = 42 where id = 1")
	testenv.Await(t, "the relay to try", func() bool { return db.Int("select count(*) from recalc.outbox where xmax::text <> '0'") > 0 })
	store.Restart()
	r.awaitEqual(fmt.Sprintf(shopQuery, "1"))
}

func TestKeysThatCannotBeRelayedAreSetAside(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec("create table notes (owner text); create table links (n integer)")
	const query = "select owner as id, count(*) as notes from notes where owner in (%s) group by 1"
	d := define(t, db.URL(), file(fmt.Sprintf(query, "{ids}"), `{notes: owner, links: {column: n,
      query: "select 12 / n from unnest(array[{ids}]::int[]) n, pg_sleep(case n when 6 then 9 else 0 end)"}}`))
	d.Timeout /= 75
	d.install(t)
	r := start(t, db, testenv.InMemory(t), d)
	db.Exec(`insert into notes values ('{braces}'), (repeat('long', 5000)), ('O''Brien & "sons"'); insert into links values (3), (0), (6), (4)`)
	r.awaitEqual(fmt.Sprintf(query, `'O''Brien & "sons"'`))
	testenv.Await(t, "status to show them", func() bool { return r.status().Outbox.SetAside == 4 })
	r.awaitRest()
	assert.Equal(t, []string{"3", "4", `O'Brien & "sons"`}, r.takeLoaded())
	assert.Equal(t, 1, db.Int("select count(*) from recalc.set_aside where key = '0' and reason like '%division by zero%'"))
	assert.Equal(t, 1, db.Int("select count(*) from recalc.set_aside where key = '6' and reason like '%statement timeout%'"))
}

func TestRelayTakesOnlyItsOwnRules(t *testing.T) {
	t.Parallel()
	db, r := newShop(t)
	other := define(t, db.URL(), strings.Replace(shopFile(), "service: shop", "service: other", 1))
	other.install(t)
	db.Exec("update orders set total = 42 where id = 1")
	r.awaitShop()
	const waiting = "select count(*) from recalc.outbox o join recalc.rules r on r.id = o.rule where service = "
	testenv.Await(t, "its own row to go", func() bool { return db.Int(waiting+"'shop'") == 0 })
	assert.Equal(t, 1, db.Int(waiting+"'other'"))

	left, err := other.DB.Remove(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 4, left)
	db.Exec("update orders set total = 43 where id = 1")
	r.awaitShop()
	r.awaitRest()
}

func TestLaterFaultIsShownAndReadsGoOn(t *testing.T) {
	t.Parallel()
	db, r := newShop(t)
	writer := begin(t, db, "update orders set total = 1 where id = 2")
	db.Exec("set local lock_timeout = '1s'; select recalc.stop_capture('shop')")
	require.NoError(t, writer.Commit(t.Context()))
	testenv.Await(t, "a warning", func() bool { return strings.Contains(r.warning("database_fault"), "capture on orders is switched off") })
	r.awaitRest()
	db.Exec("update orders set total = 42 where id = 1")
	assert.Zero(t, db.Int("select count(*) from recalc.outbox"))
	assert.NoError(t, r.relay.Ready())
	_, err := r.Read(t.Context(), "2")
	assert.NoError(t, err)

	late := start(t, db, r.store, define(t, db.URL(), shopFile()))
	assert.ErrorContains(t, late.relay.Ready(), "recalc watch install")

	define(t, db.URL(), shopFile()).install(t)
	r.awaitShop()
	testenv.Await(t, "all to be well", func() bool { return r.warning("database_fault") == "" && late.relay.Ready() == nil })
}

func TestCrashThatUndoesACommitStartsOver(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t, "wal_writer_delay = 10s", "synchronous_commit = off")
	db.Exec(shopTables)
	d := define(t, db.URL(), shopFile())
	d.install(t)
	r := start(t, db, testenv.InMemory(t), d)
	r.awaitShop()
	r.awaitRest()
	_, err := db.Superuser.Exec(t.Context(), "checkpoint")
	require.NoError(t, err)
	db.Exec("update orders set total = 42 where id = 1")
	r.awaitShop()
	db.Crash()
	testenv.Await(t, "a warning", func() bool { return r.warning("relay_failing") != "" })
	r.takeLoaded()
	db.Start()
	testenv.Await(t, "an id that did not change to be recomputed", func() bool { return strings.Contains(strings.Join(r.takeLoaded(), ""), "5") })
	r.awaitShop()
	testenv.Await(t, "the warning to go", func() bool { return r.warning("relay_failing") == "" })
}

func TestThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := testenv.NewPostgres(t)
	db.Exec(shopTables)
	d := define(t, db.PgBouncer(), shopFile())
	d.install(t)
	r := start(t, db, testenv.InMemory(t), d)
	for i := range 5 {
		db.Exec(fmt.Sprintf("insert into order_lines values (1, %d); update orders set total = total + 1", i))
		r.awaitShop()
	}
	assert.Equal(t, []load.Result{{}, {}}, d.Load(t.Context(), []string{"abc", "99999999999"}))
	assert.Empty(t, r.status().Warnings)
}

func TestLargeChangesGoBehindSmallOnes(t *testing.T) {
	t.Parallel()
	db, r := newShop(t)
	require.NoError(t, r.Pause(t.Context()))
	for _, sql := range []string{
		"insert into sellers select generate_series(1000, 3999)",
		"do $$ begin perform pg_sleep(0.02); for id in 4000..5999 loop insert into sellers values (id); end loop; end $$",
		"update orders set total = 42 where id = 1",
	} {
		db.Exec(sql)
	}
	testenv.Await(t, "the outbox to empty", func() bool { return db.Int("select count(*) from recalc.outbox") == 0 })
	q := r.status()
	assert.Equal(t, 5001, q.Depth+q.Background)
	assert.LessOrEqual(t, q.Depth, 2001, "only the first 1,000 keys of a transaction are live")
	story, err := r.Inspect(t.Context(), "1")
	require.NoError(t, err)
	assert.EqualValues(t, "pending", story.State)
}
