-- A fingerprint of all that can change a query's result and fire no trigger.
-- $1 names the watched tables, and $2 matches the names of their triggers. $3
-- and $4 are the views and functions that the queries use.
with recursive watched (relation) as (
	select to_regclass(name)::oid from unnest($1::text[]) name
), tree (relation, link) as (
	select relation, '' from watched
	union
	select i.inhrelid, i.xmin::text from tree join pg_inherits i on i.inhparent = tree.relation
), facts (fact) as (
	-- A partition that comes or goes, and a table that is truncated or rewritten.
	select concat_ws(' ', 'table', c.oid, c.relfilenode, c.relrowsecurity, tree.link)
	from tree join pg_class c on c.oid = tree.relation
	union all
	select concat_ws(' ', 'column', a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, a.attcollation,
		array(select enumlabel from pg_enum where enumtypid = a.atttypid order by enumsortorder))
	from pg_attribute a where a.attrelid = any(array(select relation from watched)) and a.attnum > 0
	union all
	-- Disabling a trigger and enabling it again moves only its xmin.
	select concat_ws(' ', 'trigger', t.oid, t.xmin, (select xmin from pg_proc where oid = t.tgfoid))
	from pg_trigger t where t.tgrelid = any(array(select relation from tree)) and t.tgname like any($2::text[])
	union all
	select concat_ws(' ', 'view', oid, xmin) from pg_rewrite where ev_class = any($3::oid[])
	union all
	select concat_ws(' ', 'function', oid, xmin) from pg_proc where oid = any($4::oid[])
)
select sha256(convert_to(coalesce(string_agg(fact, ',' order by fact collate "C"), ''), 'UTF8')) from facts
