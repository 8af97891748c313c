-- The functions that are not the server's own, and are named in $1 or used by
-- the views $2. One that is not immutable may read tables, unless it is a stable
-- function in C.
select p.oid, p.proname::text, p.provolatile = 'v' or p.provolatile = 's' and l.lanname not in ('c', 'internal')
from pg_proc p join pg_language l on l.oid = p.prolang
where p.pronamespace <> 'pg_catalog'::regnamespace and p.oid in (
	select oid from pg_proc where proname = any($1::name[])
	union
	select d.refobjid from pg_rewrite r
	join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = r.oid and d.refclassid = 'pg_proc'::regclass
	where r.ev_class = any($2::oid[]))
order by 2
