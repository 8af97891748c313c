-- The relations that this transaction has locked, and so all that its query
-- reads: also through views, and also what the plan could leave out.
select c.oid, c.relkind::text,
	case when pg_table_is_visible(c.oid) then c.relname::text else n.nspname || '.' || c.relname end,
	array(select relid::oid from pg_partition_ancestors(c.oid) union select c.oid)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid = any(array(select relation from pg_locks where pid = pg_backend_pid() and locktype = 'relation'))
	and c.relkind in ('r', 'p', 'v', 'm', 'f') and n.nspname not in ('pg_catalog', 'information_schema')
order by 3
