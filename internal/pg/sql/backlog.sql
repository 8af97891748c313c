-- What waits for the aggregate $2 of the service $1, under any of its rules. It
-- counts no more than 100,000 rows of each.
select coalesce(sum(waiting.keys), 0)::bigint,
	coalesce(extract(epoch from clock_timestamp() - min(waiting.at)), 0)::float8,
	coalesce(sum(aside.keys), 0)::bigint
from recalc.rules r,
	lateral (select sum(size), min(at) from (
		select size, at from recalc.outbox where rule = r.id order by large, seq limit 100000) o) waiting (keys, at),
	lateral (select count(*) from (select from recalc.set_aside where rule = r.id limit 100000) s) aside (keys)
where r.service = $1 and r.aggregate = $2
