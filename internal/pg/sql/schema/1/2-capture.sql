-- is_large adds size to the keys that this transaction has recorded, and says
-- whether they are now too many for the live lane.
create function recalc.is_large(size integer) returns boolean
language sql set search_path = pg_catalog, pg_temp
return set_config('recalc.keys',
	(coalesce(substring(current_setting('recalc.keys', true) from '^[0-9]{1,15}$')::bigint, 0) + size)::text, true)::bigint > 1000;

-- enqueue has ids recomputed if the caller's transaction commits.
create function recalc.enqueue(service text, aggregate text, variadic ids text[]) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
	own bigint := (select id from recalc.rules r
		where r.service = enqueue.service and r.aggregate = enqueue.aggregate and r.relation is null);
begin
	if own is null then
		raise undefined_object using
			message = format('recalc has no aggregate %L in the service %L', aggregate, service),
			hint = 'Check the names, and run "recalc watch install" after adding an aggregate.';
	end if;
	insert into recalc.outbox (rule, size, large, keys)
	select own, count(*), recalc.is_large(count(*)::integer), array_agg(id)
	from unnest(ids) with ordinality as given (id, n) where id is not null group by (n - 1) / 500;
end $$;

-- capture_body returns the code of a rule's trigger function.
--
-- That code runs inside every write, with the rights of this schema's owner.
-- Setting its search_path would add a third to its cost, so instead it names
-- every function, operator, type and collation with its schema. The column has
-- no table before it, since t.name could also call a function name(t).
--
-- The column is first read in a block that catches errors and writes nothing.
-- If a migration has taken it away, the keys stay null, which starts over.
-- Only a transaction that is old enough to be large pays for counting its keys.
create function recalc.capture_body(rule bigint, column_name text, by_row boolean) returns text
language plpgsql immutable set search_path = pg_catalog, pg_temp as $$
declare
	key  text := quote_ident(column_name) || '::pg_catalog.text';
	read text;
	many text := '';
begin
	if column_name is null and by_row then
		read := 'null;';
	elsif column_name is null then
		read := $code$
		if tg_op operator(pg_catalog.=) 'DELETE' then
			if not exists (select from recalc_old) then return null; end if;
		elsif tg_op operator(pg_catalog.<>) 'TRUNCATE' then
			if not exists (select from recalc_new) then return null; end if;
		end if;$code$;
	elsif by_row then
		-- A session keeps the first form's plan after the column is retyped.
		read := format($code$
		if tg_op operator(pg_catalog.<>) 'TRUNCATE' then
			begin
				recalc_keys := array[old.%1$s, new.%1$s];
			exception when datatype_mismatch then
				execute %2$L into recalc_keys using old, new;
			end;
		end if;$code$, key,
			format('select array[(select %1$s from (select ($1).*) recalc_old), (select %1$s from (select ($2).*) recalc_new)]', key));
	else
		read := format($code$
		if tg_op operator(pg_catalog.=) 'UPDATE' then
			recalc_keys := array(select %1$s from recalc_old union all select %1$s from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'INSERT' then
			recalc_keys := array(select %1$s from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'DELETE' then
			recalc_keys := array(select %1$s from recalc_old limit 17);
		end if;$code$, key);
		many := $code$
	if pg_catalog.cardinality(recalc_keys) operator(pg_catalog.=) 0 then
		return null;
	elsif pg_catalog.cardinality(recalc_keys) operator(pg_catalog.>) 16 then
		case$code$ || (
			select string_agg(format($code$
		when tg_op operator(pg_catalog.=) %L then
			insert into recalc.outbox (rule, size, large, keys)
			select %s, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (%s) changed (key) where key is not null) numbered
			group by part;$code$, event, rule, format(changed, key || ' collate pg_catalog."C"')), '')
			from (values
				('UPDATE', 'select %1$s from recalc_old union select %1$s from recalc_new'),
				('INSERT', 'select distinct %s from recalc_new'),
				('DELETE', 'select distinct %s from recalc_old')) events (event, changed)
		) || $code$
		end case;
		return null;
	end if;$code$;
	end if;
	return format($code$
#variable_conflict use_column
declare
	recalc_keys pg_catalog.text[];
	recalc_large boolean := false;
begin
	begin%s
	exception when others then
		recalc_keys := null;
	end;%s
	if pg_catalog.clock_timestamp() operator(pg_catalog.-) pg_catalog.now() operator(pg_catalog.>) interval '20 ms' then
		recalc_large := recalc.is_large(1);
	end if;
	insert into recalc.outbox (rule, large, keys) values (%s, recalc_large, recalc_keys);
	return null;
end
$code$, E' ' || read, many, rule);
end $$;

-- stop_capture makes a service's triggers do nothing, and locks no table.
create function recalc.stop_capture(service text) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
	rule bigint;
begin
	if not exists (select from recalc.rules r where r.service = stop_capture.service) then
		raise undefined_object using message = format('recalc has no service %L', service);
	end if;
	for rule in update recalc.rules r set stopped = true
		where r.service = stop_capture.service and r.relation is not null returning id
	loop
		execute format('create or replace function recalc.capture_%s() returns trigger language plpgsql as %L',
			to_hex(rule), 'begin return null; end');
	end loop;
end $$;
