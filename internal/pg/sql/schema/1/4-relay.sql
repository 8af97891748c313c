-- The relay's statements are functions so that their plans are kept, even
-- behind a pooler. Statistics call the outbox empty whatever it holds, so they
-- insist on its index. They keep no cursor: transactions commit out of order.

-- waiting says which of the rules have rows, in which lane.
create function recalc.waiting(rules bigint[]) returns table (rule bigint, large boolean)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
	return query select r, l from unnest(rules) r, unnest('{f,t}'::boolean[]) l,
		lateral (select from recalc.outbox o where o.rule = r and o.large = l limit 1) first;
end $$;

-- take deletes the oldest rows of a rule and lane that no other relay holds, up
-- to about most keys, and returns one row: their keys, once each; whether any
-- asks to start over; the time of the oldest; and whether more may be waiting.
create function recalc.take(rule bigint, large boolean, most integer)
returns table (keys text[], start_over boolean, at timestamptz, more boolean)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
	-- The cursor locks each row as it is fetched, and so none that stays.
	oldest cursor for select o.ctid, o.size from recalc.outbox o
		where o.rule = take.rule and o.large = take.large order by o.seq for update skip locked;
	places tid[] := '{}';
begin
	for locked in oldest loop
		places := places || locked.ctid;
		most := most - locked.size;
		exit when most <= 0;
	end loop;
	return query
	with taken as (delete from recalc.outbox o where o.ctid = any(places) returning o.keys, o.at)
	select array(select distinct k collate "C" from (select unnest(t.keys) from taken t) listed (k) where k is not null),
		coalesce(bool_or(t.keys is null), false), coalesce(min(t.at), now()), most <= 0
	from taken t;
end $$;

revoke all on all functions in schema recalc from public;
