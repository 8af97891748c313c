package pg

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/pg/spec"
)

const (
	// A batch takes about this many keys.
	smallBatch = 5000
	largeBatch = 2000
	// keysPerRow is the most keys in a row of the outbox, and in one lookup.
	keysPerRow = 500
	// largeLookup is the most ids that one lookup may give the live lane.
	largeLookup = 1000
	// quickLookup is how long a lookup may hold up small transactions.
	quickLookup = time.Second
	// frozenAfter is when the server ends the transaction of a relay that has
	// gone silent, and so frees its rows for the others.
	frozenAfter = 5 * time.Second
)

// batch is one transaction of a relay. It deletes rows of the outbox, and
// commits only once each of their keys is in the queue, set aside, or written back.
type batch struct {
	*lane
	rule *laneRule
	tx   pgx.Tx

	oldest    time.Time
	startOver bool
	// more is set if the outbox should be polled again at once.
	more bool
}

func (b *batch) move(ctx context.Context) error {
	most, timeout := smallBatch, pollTimeout
	switch lookup := b.rule.Lookup != nil; {
	case b.large && lookup && time.Since(b.rule.slow) < time.Minute:
		most, timeout = 1, b.timeout() // Row by row, to find the key that is slow.
	case b.large && lookup:
		most, timeout = keysPerRow, b.timeout()
	case b.large:
		most = largeBatch
	}
	ctx, cancel := context.WithTimeout(ctx, 2*timeout+frozenAfter)
	defer cancel()
	frozen := strconv.FormatInt(frozenAfter.Milliseconds(), 10)
	// A commit that a crash undoes only repeats ids, so it need not wait for the disk.
	limits := settings(timeout, "idle_in_transaction_session_timeout", frozen, "tcp_user_timeout", frozen, "lock_timeout", "500ms", "synchronous_commit", "off")
	return transact(ctx, b.DB.relay, pgx.ReadWrite, limits, func(tx pgx.Tx) error {
		b.tx = tx
		var keys []string
		err := tx.QueryRow(ctx, "select * from recalc.take($1, $2, $3)", b.rule.id, b.large, most).Scan(&keys, &b.startOver, &b.oldest, &b.more)
		if err == nil && b.startOver {
			err = b.target.Refresh(ctx, b.reason())
		}
		if err != nil || len(keys) == 0 {
			return err
		}
		if b.rule.Lookup != nil {
			return b.lookUpAll(ctx, keys)
		}
		return b.enqueue(ctx, keys)
	})
}

func (b *batch) reason() string {
	switch {
	case b.rule.Table == "":
		return "the watch was installed, or the database changed in a way that fires no trigger"
	case b.rule.Effect == spec.All:
		return b.rule.Table + " changed"
	}
	return b.rule.Table + " was truncated, or has lost its column " + b.rule.Column
}

// enqueue queues as many of ids as there is room for, and writes the rest back.
func (b *batch) enqueue(ctx context.Context, ids []string) error {
	var bad, reasons []string
	ids = slices.DeleteFunc(ids, func(id string) bool {
		err := b.target.CheckID(id)
		if err != nil {
			bad, reasons = append(bad, id), append(reasons, err.Error())
		}
		return err != nil
	})
	if err := b.setAside(ctx, bad, reasons); err != nil {
		return err
	}
	// An enqueue admits all its ids or none, so each must fit into a queue that is not empty.
	enqueue, size := b.target.Enqueue, min(recalc.MaxEnqueue, max(b.target.Config().MaxQueueSize/4, 1))
	if b.large {
		enqueue, size = b.target.EnqueueLarge, recalc.MaxEnqueue
	}
	began := time.Now()
	for done := 0; done < len(ids); done += size {
		if time.Since(began) > frozenAfter/2 { // A slow store must not make this relay look frozen.
			return b.writeBack(ctx, b.large, ids[done:])
		}
		_, err := enqueue(ctx, ids[done:min(done+size, len(ids))]...)
		if err != nil && done == 0 && len(bad) == 0 && !b.startOver {
			return err
		} else if err != nil {
			return b.writeBack(ctx, b.large, ids[done:])
		}
	}
	return nil
}

// writeBack leaves keys in the outbox, as old as they were.
func (b *batch) writeBack(ctx context.Context, large bool, keys []string) error {
	b.more = true
	_, err := b.tx.Exec(ctx, `insert into recalc.outbox (rule, at, large, size, keys)
		select $1::bigint, $2::timestamptz, $3::boolean, count(*), array_agg(key)
		from unnest($4::text[]) with ordinality as listed (key, n) group by (n - 1) / $5::integer`, b.rule.id, b.oldest, large, keys, keysPerRow)
	return err
}

func (b *batch) setAside(ctx context.Context, keys, reasons []string) error {
	if len(keys) == 0 {
		return nil
	}
	added, err := b.tx.Exec(ctx, `insert into recalc.set_aside (rule, key, reason)
		select $1::bigint, * from unnest($2::text[], $3::text[]) order by 2 on conflict do nothing`, b.rule.id, keys, reasons)
	if added.RowsAffected() > 0 {
		b.log.Warn("set aside keys that cannot be relayed; see the table recalc.set_aside", "table", b.rule.Table, "keys", added.RowsAffected())
	}
	return err
}

// lookUpAll replaces keys with the ids that they lead to. The ids go back into
// the outbox, under the aggregate's own rule, and so never fill this process.
func (b *batch) lookUpAll(ctx context.Context, keys []string) error {
	b.more = true
	if !b.large {
		if _, err := b.tx.Exec(ctx, settings(quickLookup)); err != nil {
			return err
		}
	}
	// The next part is always the last. One that fails is split, to find the key at fault.
	parts, began := slices.Collect(slices.Chunk(keys, keysPerRow)), time.Now()
	for len(parts) > 0 && time.Since(began) < quickLookup {
		part := parts[len(parts)-1]
		parts = parts[:len(parts)-1]
		err := b.lookUp(ctx, part)
		slow, half := is(err, timedOut), len(part)/2
		if slow {
			b.rule.slow = time.Now()
		}
		switch {
		case !slow && !dependsOnKeys(err):
		case slow && !b.large:
			err = b.writeBack(ctx, true, part)
		case len(part) == 1:
			err = b.setAside(ctx, part, []string{err.Error()})
		default:
			parts, err = append(parts, part[:half], part[half:]), nil
			if slow {
				began = time.Time{}
			}
		}
		if err != nil {
			return err
		}
	}
	for _, part := range parts {
		if err := b.writeBack(ctx, b.large, part); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) lookUp(ctx context.Context, keys []string) error {
	var args []any
	for _, key := range slices.Repeat(keys, b.rule.Lookup.Lists()) {
		args = append(args, key)
	}
	statement := fmt.Sprintf(`with recalc_found as (select distinct recalc_id::text collate "C" as id from %s found (recalc_id))
		insert into recalc.outbox (rule, at, large, size, keys)
		select %d, $%d::timestamptz, %t or (select count(*) from recalc_found) > %d, count(*), array_agg(id)
		from (select id, (row_number() over () - 1) / %d as part from recalc_found where id is not null) numbered group by part`,
		b.rule.Lookup.Subquery(len(keys)), b.ruleIDs[0], len(args)+1, b.large, largeLookup, keysPerRow)
	return explain(pgx.BeginFunc(ctx, b.tx, func(savepoint pgx.Tx) error {
		_, err := savepoint.Exec(ctx, statement, append(args, b.oldest)...)
		return err
	}), b.rule.Lookup, statement)
}
