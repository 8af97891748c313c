-- A pg_dump of a database with version 1 of the schema recalc, and a row of each kind in its outbox.

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA recalc;

CREATE FUNCTION recalc.capture_277ad608697528e4() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    AS $$
#variable_conflict use_column
declare
	recalc_keys pg_catalog.text[];
	recalc_large boolean := false;
begin
	begin 
		if tg_op operator(pg_catalog.=) 'UPDATE' then
			recalc_keys := array(select order_id::pg_catalog.text from recalc_old union all select order_id::pg_catalog.text from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'INSERT' then
			recalc_keys := array(select order_id::pg_catalog.text from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'DELETE' then
			recalc_keys := array(select order_id::pg_catalog.text from recalc_old limit 17);
		end if;
	exception when others then
		recalc_keys := null;
	end;
	if pg_catalog.cardinality(recalc_keys) operator(pg_catalog.=) 0 then
		return null;
	elsif pg_catalog.cardinality(recalc_keys) operator(pg_catalog.>) 16 then
		case
		when tg_op operator(pg_catalog.=) 'UPDATE' then
			insert into recalc.outbox (rule, size, large, keys)
			select 2844821446255257828, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select order_id::pg_catalog.text collate pg_catalog."C" from recalc_old union select order_id::pg_catalog.text collate pg_catalog."C" from recalc_new) changed (key) where key is not null) numbered
			group by part;
		when tg_op operator(pg_catalog.=) 'INSERT' then
			insert into recalc.outbox (rule, size, large, keys)
			select 2844821446255257828, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select distinct order_id::pg_catalog.text collate pg_catalog."C" from recalc_new) changed (key) where key is not null) numbered
			group by part;
		when tg_op operator(pg_catalog.=) 'DELETE' then
			insert into recalc.outbox (rule, size, large, keys)
			select 2844821446255257828, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select distinct order_id::pg_catalog.text collate pg_catalog."C" from recalc_old) changed (key) where key is not null) numbered
			group by part;
		end case;
		return null;
	end if;
	if pg_catalog.clock_timestamp() operator(pg_catalog.-) pg_catalog.now() operator(pg_catalog.>) interval '20 ms' then
		recalc_large := recalc.is_large(1);
	end if;
	insert into recalc.outbox (rule, large, keys) values (2844821446255257828, recalc_large, recalc_keys);
	return null;
end
$$;

CREATE FUNCTION recalc.capture_48336b1df5d139cf() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    AS $$
#variable_conflict use_column
declare
	recalc_keys pg_catalog.text[];
	recalc_large boolean := false;
begin
	begin 
		if tg_op operator(pg_catalog.=) 'UPDATE' then
			recalc_keys := array(select id::pg_catalog.text from recalc_old union all select id::pg_catalog.text from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'INSERT' then
			recalc_keys := array(select id::pg_catalog.text from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'DELETE' then
			recalc_keys := array(select id::pg_catalog.text from recalc_old limit 17);
		end if;
	exception when others then
		recalc_keys := null;
	end;
	if pg_catalog.cardinality(recalc_keys) operator(pg_catalog.=) 0 then
		return null;
	elsif pg_catalog.cardinality(recalc_keys) operator(pg_catalog.>) 16 then
		case
		when tg_op operator(pg_catalog.=) 'UPDATE' then
			insert into recalc.outbox (rule, size, large, keys)
			select 5202619770965408207, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select id::pg_catalog.text collate pg_catalog."C" from recalc_old union select id::pg_catalog.text collate pg_catalog."C" from recalc_new) changed (key) where key is not null) numbered
			group by part;
		when tg_op operator(pg_catalog.=) 'INSERT' then
			insert into recalc.outbox (rule, size, large, keys)
			select 5202619770965408207, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select distinct id::pg_catalog.text collate pg_catalog."C" from recalc_new) changed (key) where key is not null) numbered
			group by part;
		when tg_op operator(pg_catalog.=) 'DELETE' then
			insert into recalc.outbox (rule, size, large, keys)
			select 5202619770965408207, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select distinct id::pg_catalog.text collate pg_catalog."C" from recalc_old) changed (key) where key is not null) numbered
			group by part;
		end case;
		return null;
	end if;
	if pg_catalog.clock_timestamp() operator(pg_catalog.-) pg_catalog.now() operator(pg_catalog.>) interval '20 ms' then
		recalc_large := recalc.is_large(1);
	end if;
	insert into recalc.outbox (rule, large, keys) values (5202619770965408207, recalc_large, recalc_keys);
	return null;
end
$$;

CREATE FUNCTION recalc.capture_7bc960a7d331735a() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    AS $$
#variable_conflict use_column
declare
	recalc_keys pg_catalog.text[];
	recalc_large boolean := false;
begin
	begin 
		if tg_op operator(pg_catalog.=) 'UPDATE' then
			recalc_keys := array(select seller_id::pg_catalog.text from recalc_old union all select seller_id::pg_catalog.text from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'INSERT' then
			recalc_keys := array(select seller_id::pg_catalog.text from recalc_new limit 17);
		elsif tg_op operator(pg_catalog.=) 'DELETE' then
			recalc_keys := array(select seller_id::pg_catalog.text from recalc_old limit 17);
		end if;
	exception when others then
		recalc_keys := null;
	end;
	if pg_catalog.cardinality(recalc_keys) operator(pg_catalog.=) 0 then
		return null;
	elsif pg_catalog.cardinality(recalc_keys) operator(pg_catalog.>) 16 then
		case
		when tg_op operator(pg_catalog.=) 'UPDATE' then
			insert into recalc.outbox (rule, size, large, keys)
			select 8919766810903016282, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select seller_id::pg_catalog.text collate pg_catalog."C" from recalc_old union select seller_id::pg_catalog.text collate pg_catalog."C" from recalc_new) changed (key) where key is not null) numbered
			group by part;
		when tg_op operator(pg_catalog.=) 'INSERT' then
			insert into recalc.outbox (rule, size, large, keys)
			select 8919766810903016282, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select distinct seller_id::pg_catalog.text collate pg_catalog."C" from recalc_new) changed (key) where key is not null) numbered
			group by part;
		when tg_op operator(pg_catalog.=) 'DELETE' then
			insert into recalc.outbox (rule, size, large, keys)
			select 8919766810903016282, pg_catalog.count(*), recalc.is_large(pg_catalog.count(*)::integer), pg_catalog.array_agg(key)
			from (select key, pg_catalog.row_number() over () operator(pg_catalog./) 500 as part
				from (select distinct seller_id::pg_catalog.text collate pg_catalog."C" from recalc_old) changed (key) where key is not null) numbered
			group by part;
		end case;
		return null;
	end if;
	if pg_catalog.clock_timestamp() operator(pg_catalog.-) pg_catalog.now() operator(pg_catalog.>) interval '20 ms' then
		recalc_large := recalc.is_large(1);
	end if;
	insert into recalc.outbox (rule, large, keys) values (8919766810903016282, recalc_large, recalc_keys);
	return null;
end
$$;

CREATE FUNCTION recalc.capture_body(rule bigint, column_name text, by_row boolean) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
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
end $_$;

CREATE FUNCTION recalc.enqueue(service text, aggregate text, VARIADIC ids text[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

CREATE FUNCTION recalc.is_large(size integer) RETURNS boolean
    LANGUAGE sql
    SET search_path TO 'pg_catalog', 'pg_temp'
    RETURN ((set_config('recalc.keys'::text, ((COALESCE(("substring"(current_setting('recalc.keys'::text, true), '^[0-9]{1,15}$'::text))::bigint, (0)::bigint) + size))::text, true))::bigint > 1000);

CREATE FUNCTION recalc.outdated(service text, from_file boolean, wanted bigint[]) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
	select r.id from recalc.rules r
	left join recalc.rules own on own.id = any(wanted) and own.aggregate = r.aggregate and own.relation is null
	where r.service = outdated.service and r.id <> all(wanted)
	and (own.id is not null or r.from_file and outdated.from_file)
	and not exists (select from recalc.relays live
		where r.id = any(live.rules) and live.version <> own.version and live.seen_at > now() - interval '1 minute')
$$;

CREATE FUNCTION recalc.stop_capture(service text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

CREATE FUNCTION recalc.take(rule bigint, large boolean, most integer) RETURNS TABLE(keys text[], start_over boolean, at timestamp with time zone, more boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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

CREATE FUNCTION recalc.unwatch(rule bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '250ms'
    SET client_min_messages TO 'warning'
    AS $$
begin
	execute format('drop function if exists recalc.capture_%s() cascade', to_hex(rule));
	delete from recalc.outbox o where o.rule = unwatch.rule;
	delete from recalc.set_aside s where s.rule = unwatch.rule;
	delete from recalc.rules r where r.id = unwatch.rule;
	return found;
end $$;

CREATE FUNCTION recalc.waiting(rules bigint[]) RETURNS TABLE(rule bigint, large boolean)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
	return query select r, l from unnest(rules) r, unnest('{f,t}'::boolean[]) l,
		lateral (select from recalc.outbox o where o.rule = r and o.large = l limit 1) first;
end $$;

CREATE FUNCTION recalc.watch(rule bigint, service text, aggregate text, version integer, from_file boolean, relation regclass DEFAULT NULL::regclass, column_name text DEFAULT NULL::text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '250ms'
    SET client_min_messages TO 'warning'
    AS $$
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

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.order_lines (
    order_id integer,
    quantity integer DEFAULT 1 NOT NULL
);

CREATE TABLE public.orders (
    id integer NOT NULL,
    seller_id integer,
    total numeric DEFAULT 1 NOT NULL
);

CREATE TABLE public.sellers (
    id integer NOT NULL
);

CREATE TABLE recalc.rules (
    id bigint NOT NULL,
    service text NOT NULL,
    aggregate text NOT NULL,
    version integer NOT NULL,
    from_file boolean NOT NULL,
    relation regclass,
    column_name text,
    stopped boolean DEFAULT false NOT NULL
);

CREATE VIEW recalc.captures AS
 SELECT r.id,
    r.service,
    r.aggregate,
    r.version,
    r.from_file,
    r.relation,
    r.column_name,
    r.stopped,
    shape.by_row,
    ((NOT r.stopped) AND (NOT (EXISTS ( WITH RECURSIVE tree(relation) AS (
                 SELECT (r.relation)::oid AS relation
                UNION ALL
                 SELECT i.inhrelid
                   FROM ((tree tree_1
                     JOIN pg_inherits i ON ((i.inhparent = tree_1.relation)))
                     JOIN pg_class c ON (((c.oid = i.inhrelid) AND c.relispartition)))
                )
         SELECT
           FROM tree,
            LATERAL unnest(
                CASE
                    WHEN (tree.relation <> (r.relation)::oid) THEN '{row}'::text[]
                    WHEN shape.by_row THEN '{row,truncate}'::text[]
                    ELSE '{insert,update,delete,truncate}'::text[]
                END) event(event)
          WHERE (NOT (EXISTS ( SELECT
                   FROM pg_trigger t
                  WHERE ((t.tgrelid = tree.relation) AND (t.tgenabled = 'A'::"char") AND (t.tgname = (((('recalc_'::text || to_hex(r.id)) || '_'::text) || event.event))::name))))))))) AS intact
   FROM recalc.rules r,
    LATERAL ( SELECT ((EXISTS ( SELECT
                   FROM pg_class
                  WHERE ((pg_class.oid = (r.relation)::oid) AND (pg_class.relkind = 'p'::"char")))) OR (EXISTS ( SELECT
                   FROM pg_inherits
                  WHERE (pg_inherits.inhrelid = (r.relation)::oid))) OR (EXISTS ( SELECT
                   FROM pg_inherits
                  WHERE (pg_inherits.inhparent = (r.relation)::oid))) OR (EXISTS ( SELECT
                   FROM pg_subscription_rel
                  WHERE (pg_subscription_rel.srrelid = (r.relation)::oid)))) AS "?column?") shape(by_row)
  WHERE (r.relation IS NOT NULL);

CREATE TABLE recalc.outbox (
    rule bigint NOT NULL,
    seq bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    size integer DEFAULT 1 NOT NULL,
    large boolean DEFAULT false NOT NULL,
    keys text[]
)
WITH (vacuum_truncate='false', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY recalc.outbox ALTER COLUMN keys SET STORAGE EXTERNAL;

ALTER TABLE recalc.outbox ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME recalc.outbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE UNLOGGED TABLE recalc.relays (
    definition bigint NOT NULL,
    version integer NOT NULL,
    rules bigint[] NOT NULL,
    catalogue bytea NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE recalc.set_aside (
    rule bigint NOT NULL,
    key text NOT NULL,
    reason text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    key_hash bigint GENERATED ALWAYS AS (hashtextextended(key, (0)::bigint)) STORED NOT NULL
);

CREATE TABLE recalc.version (
    version integer NOT NULL
);

COPY public.order_lines (order_id, quantity) FROM stdin;
1	4
\N	1
\.

COPY public.orders (id, seller_id, total) FROM stdin;
1	1	10
2	2	21
10	3	1
11	3	1
12	3	1
13	3	1
14	3	1
15	3	1
16	3	1
17	3	1
18	3	1
19	3	1
20	3	1
21	3	1
22	3	1
23	3	1
24	3	1
25	3	1
26	3	1
27	3	1
28	3	1
29	3	1
30	3	1
\.

COPY public.sellers (id) FROM stdin;
1
2
3
4
5
\.

COPY recalc.outbox (rule, seq, at, size, large, keys) FROM stdin;
2844821446255257828	1	2027-01-04 17:49:34.70331+00	1	f	{1,NULL}
8919766810903016282	2	2027-01-04 17:49:34.704478+00	1	f	{2,2}
8919766810903016282	3	2027-01-04 17:49:34.711813+00	1	f	{3}
1967447506289079242	4	2027-01-04 17:49:34.712747+00	1	f	{4}
1967447506289079242	5	2027-01-04 17:49:34.712983+00	1	t	{5}
1967447506289079242	6	2027-01-04 17:49:34.713114+00	1	f	\N
\.

COPY recalc.relays (definition, version, rules, catalogue, seen_at) FROM stdin;
\.

COPY recalc.rules (id, service, aggregate, version, from_file, relation, column_name, stopped) FROM stdin;
1967447506289079242	shop	stats	0	t	\N	\N	f
5202619770965408207	shop	stats	0	t	public.sellers	id	f
8919766810903016282	shop	stats	0	t	public.orders	seller_id	f
2844821446255257828	shop	stats	0	t	public.order_lines	order_id	f
\.

COPY recalc.set_aside (rule, key, reason, at) FROM stdin;
1967447506289079242	{6}	bad id	2027-01-04 17:49:34.713173+00
\.

COPY recalc.version (version) FROM stdin;
1
\.

SELECT pg_catalog.setval('recalc.outbox_seq_seq', 6, true);

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.sellers
    ADD CONSTRAINT sellers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY recalc.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (rule, large, seq);

ALTER TABLE ONLY recalc.relays
    ADD CONSTRAINT relays_pkey PRIMARY KEY (definition);

ALTER TABLE ONLY recalc.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (id);

ALTER TABLE ONLY recalc.set_aside
    ADD CONSTRAINT set_aside_pkey PRIMARY KEY (rule, key_hash);

ALTER TABLE ONLY recalc.version
    ADD CONSTRAINT version_pkey PRIMARY KEY (version);

CREATE INDEX order_lines_order_id_idx ON public.order_lines USING btree (order_id);

CREATE INDEX orders_seller_id_idx ON public.orders USING btree (seller_id);

CREATE TRIGGER recalc_277ad608697528e4_delete AFTER DELETE ON public.order_lines REFERENCING OLD TABLE AS recalc_old FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_277ad608697528e4();

ALTER TABLE public.order_lines ENABLE ALWAYS TRIGGER recalc_277ad608697528e4_delete;

CREATE TRIGGER recalc_277ad608697528e4_insert AFTER INSERT ON public.order_lines REFERENCING NEW TABLE AS recalc_new FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_277ad608697528e4();

ALTER TABLE public.order_lines ENABLE ALWAYS TRIGGER recalc_277ad608697528e4_insert;

CREATE TRIGGER recalc_277ad608697528e4_truncate AFTER TRUNCATE ON public.order_lines FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_277ad608697528e4();

ALTER TABLE public.order_lines ENABLE ALWAYS TRIGGER recalc_277ad608697528e4_truncate;

CREATE TRIGGER recalc_277ad608697528e4_update AFTER UPDATE ON public.order_lines REFERENCING OLD TABLE AS recalc_old NEW TABLE AS recalc_new FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_277ad608697528e4();

ALTER TABLE public.order_lines ENABLE ALWAYS TRIGGER recalc_277ad608697528e4_update;

CREATE TRIGGER recalc_48336b1df5d139cf_delete AFTER DELETE ON public.sellers REFERENCING OLD TABLE AS recalc_old FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_48336b1df5d139cf();

ALTER TABLE public.sellers ENABLE ALWAYS TRIGGER recalc_48336b1df5d139cf_delete;

CREATE TRIGGER recalc_48336b1df5d139cf_insert AFTER INSERT ON public.sellers REFERENCING NEW TABLE AS recalc_new FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_48336b1df5d139cf();

ALTER TABLE public.sellers ENABLE ALWAYS TRIGGER recalc_48336b1df5d139cf_insert;

CREATE TRIGGER recalc_48336b1df5d139cf_truncate AFTER TRUNCATE ON public.sellers FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_48336b1df5d139cf();

ALTER TABLE public.sellers ENABLE ALWAYS TRIGGER recalc_48336b1df5d139cf_truncate;

CREATE TRIGGER recalc_48336b1df5d139cf_update AFTER UPDATE ON public.sellers REFERENCING OLD TABLE AS recalc_old NEW TABLE AS recalc_new FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_48336b1df5d139cf();

ALTER TABLE public.sellers ENABLE ALWAYS TRIGGER recalc_48336b1df5d139cf_update;

CREATE TRIGGER recalc_7bc960a7d331735a_delete AFTER DELETE ON public.orders REFERENCING OLD TABLE AS recalc_old FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_7bc960a7d331735a();

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER recalc_7bc960a7d331735a_delete;

CREATE TRIGGER recalc_7bc960a7d331735a_insert AFTER INSERT ON public.orders REFERENCING NEW TABLE AS recalc_new FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_7bc960a7d331735a();

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER recalc_7bc960a7d331735a_insert;

CREATE TRIGGER recalc_7bc960a7d331735a_truncate AFTER TRUNCATE ON public.orders FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_7bc960a7d331735a();

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER recalc_7bc960a7d331735a_truncate;

CREATE TRIGGER recalc_7bc960a7d331735a_update AFTER UPDATE ON public.orders REFERENCING OLD TABLE AS recalc_old NEW TABLE AS recalc_new FOR EACH STATEMENT EXECUTE FUNCTION recalc.capture_7bc960a7d331735a();

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER recalc_7bc960a7d331735a_update;

ALTER TABLE ONLY public.order_lines
    ADD CONSTRAINT order_lines_order_id_fkey FOREIGN KEY (order_id) REFERENCES public.orders(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_seller_id_fkey FOREIGN KEY (seller_id) REFERENCES public.sellers(id) ON DELETE CASCADE;

REVOKE ALL ON FUNCTION recalc.capture_277ad608697528e4() FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.capture_48336b1df5d139cf() FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.capture_7bc960a7d331735a() FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.capture_body(rule bigint, column_name text, by_row boolean) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.enqueue(service text, aggregate text, VARIADIC ids text[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.is_large(size integer) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.outdated(service text, from_file boolean, wanted bigint[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.stop_capture(service text) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.take(rule bigint, large boolean, most integer) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.unwatch(rule bigint) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.waiting(rules bigint[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION recalc.watch(rule bigint, service text, aggregate text, version integer, from_file boolean, relation regclass, column_name text) FROM PUBLIC;

