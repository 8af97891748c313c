-- captures shows whether each rule's triggers are all there and all fire.
--
-- Statement triggers cost far less on large writes. But they miss a write that
-- comes through a parent, goes straight to a child, or is applied by logical
-- replication, so such tables get a row trigger.
create view recalc.captures as
select r.*, shape.by_row, not r.stopped and not exists (
	with recursive tree (relation) as (
		select r.relation::oid
		union all
		select i.inhrelid from tree
		join pg_catalog.pg_inherits i on i.inhparent = tree.relation
		join pg_catalog.pg_class c on c.oid = i.inhrelid and c.relispartition
	)
	select from tree, pg_catalog.unnest(case
		when tree.relation <> r.relation then '{row}'
		when shape.by_row then '{row,truncate}'
		else '{insert,update,delete,truncate}'::text[] end) event
	where not exists (select from pg_catalog.pg_trigger t
		where t.tgrelid = tree.relation and t.tgenabled = 'A'
		and t.tgname = ('recalc_' || pg_catalog.to_hex(r.id) || '_' || event)::name)
) as intact
from recalc.rules r, lateral (select
	exists (select from pg_catalog.pg_class where oid = r.relation and relkind = 'p')
	or exists (select from pg_catalog.pg_inherits where inhrelid = r.relation)
	or exists (select from pg_catalog.pg_inherits where inhparent = r.relation)
	or exists (select from pg_catalog.pg_subscription_rel where srrelid = r.relation)) shape (by_row)
where r.relation is not null;

-- watch records a rule, and makes its triggers unless they are intact. It says
-- whether it changed anything. Writers queue behind a lock that is waited for,
-- so it soon gives up, and can be called again.
create function recalc.watch(rule bigint, service text, aggregate text, version integer, from_file boolean,
	relation regclass default null, column_name text default null) returns boolean
language plpgsql set search_path = pg_catalog, pg_temp set lock_timeout = '250ms' set client_min_messages = warning as $$
declare
	capture text := 'recalc.capture_' || to_hex(rule) || '()';
	known   boolean := exists (select from recalc.rules r where r.id = rule and r.relation is not distinct from watch.relation);
	state   recalc.captures;
	event   text;
	name    text;
begin
	if column_name is not null and not exists (select from pg_attribute where attrelid = relation and attname = column_name) then
		raise undefined_column using message = format('%s has no column %I', relation, column_name);
	end if;
	insert into recalc.rules values (rule, service, aggregate, version, from_file, relation, column_name)
	on conflict (id) do update set version = excluded.version, from_file = excluded.from_file, relation = excluded.relation;
	select * into state from recalc.captures c where c.id = rule;
	if relation is null or known and state.intact then
		return not known;
	end if;

	execute format('drop function if exists %s cascade', capture);
	execute format('create function %s returns trigger language plpgsql security definer as %L',
		capture, recalc.capture_body(rule, column_name, state.by_row));
	execute format('revoke all on function %s from public', capture);
	execute format('alter function %s owner to %s', capture, (select relowner::regrole from pg_class where oid = 'recalc.outbox'::regclass));
	-- The table's owner needs this to add a partition, which copies the trigger.
	execute format('grant execute on function %s to %s', capture, (select relowner::regrole from pg_class where oid = relation));
	foreach event in array case when state.by_row then '{row,truncate}' else '{insert,update,delete,truncate}'::text[] end loop
		name := 'recalc_' || to_hex(rule) || '_' || event;
		execute format('create trigger %I after %s on %s %s execute function %s', name,
			case event when 'row' then 'insert or update or delete' else event end, relation,
			case event
				when 'row' then 'for each row'
				when 'insert' then 'referencing new table as recalc_new'
				when 'update' then 'referencing old table as recalc_old new table as recalc_new'
				when 'delete' then 'referencing old table as recalc_old'
			end, capture);
		execute format('alter table %s enable always trigger %I', relation, name);
	end loop;
	update recalc.rules r set stopped = false where r.id = rule;
	return true;
end $$;

-- unwatch takes out a rule, with its triggers and its keys.
create function recalc.unwatch(rule bigint) returns boolean
language plpgsql set search_path = pg_catalog, pg_temp set lock_timeout = '250ms' set client_min_messages = warning as $$
begin
	execute format('drop function if exists recalc.capture_%s() cascade', to_hex(rule));
	delete from recalc.outbox o where o.rule = unwatch.rule;
	delete from recalc.set_aside s where s.rule = unwatch.rule;
	delete from recalc.rules r where r.id = unwatch.rule;
	return found;
end $$;

-- outdated lists the rules that an install of the rules in wanted replaces. A
-- file stands for all of its service but the aggregates of Go programs. A rule
-- stays while a replica of another version of its aggregate relays it.
create function recalc.outdated(service text, from_file boolean, wanted bigint[]) returns setof bigint
language sql stable set search_path = pg_catalog, pg_temp as $$
	select r.id from recalc.rules r
	left join recalc.rules own on own.id = any(wanted) and own.aggregate = r.aggregate and own.relation is null
	where r.service = outdated.service and r.id <> all(wanted)
	and (own.id is not null or r.from_file and outdated.from_file)
	and not exists (select from recalc.relays live
		where r.id = any(live.rules) and live.version <> own.version and live.seen_at > now() - interval '1 minute')
$$;
