-- Notes that a replica of the definition $1 is alive and sees the catalogue $4.
-- If that is news, the aggregate whose own rule is $5 starts over.
with same as (
	select seen_at from recalc.relays where definition = $1 and catalogue = $4
), noted as (
	insert into recalc.relays (definition, version, rules, catalogue)
	select $1, $2::integer, $3::bigint[], $4 where not exists (select from same where seen_at > now() - interval '20 seconds')
	on conflict (definition) do update set catalogue = excluded.catalogue, seen_at = excluded.seen_at
)
insert into recalc.outbox (rule) select $5::bigint where not exists (select from same)
