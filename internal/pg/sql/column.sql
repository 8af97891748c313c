-- The table $1 and its column $2: the table's oid and kind, the column's type,
-- and whether each of its values has one spelling.
select c.oid, c.relkind::text, coalesce(format_type(a.atttypid, a.atttypmod), ''), coalesce((
	with recursive base (type) as (
		select a.atttypid union all select t.typbasetype from pg_type t join base on t.oid = base.type and t.typtype = 'd'
	)
	select bool_or(type = any('{int2,int4,int8,uuid,text,varchar}'::regtype[])) from base
) and coalesce((select collisdeterministic from pg_collation where oid = a.attcollation), true), false)
from pg_class c left join pg_attribute a on a.attrelid = c.oid and a.attname = $2 and a.attnum > 0
where c.oid = to_regclass($1)
