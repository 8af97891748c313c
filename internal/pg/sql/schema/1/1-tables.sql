create schema if not exists recalc;

create table recalc.version (version integer primary key);

-- A rule says whose the outbox's rows are. Each aggregate has one rule without
-- a relation, for ids that are enqueued or looked up, and one for each line of
-- its watch.
create table recalc.rules (
	id          bigint primary key,
	service     text not null,
	aggregate   text not null,
	version     integer not null,
	from_file   boolean not null,
	relation    regclass,
	column_name text,
	stopped     boolean not null default false
);

-- The changes that are yet to be relayed. Writers only append, and seq keeps
-- their keys apart, so that none waits for another. Null keys mean "start over".
-- Vacuum never truncates the table, since that would lock writers out.
create table recalc.outbox (
	rule  bigint not null,
	seq   bigint generated always as identity,
	at    timestamptz not null default pg_catalog.clock_timestamp(),
	size  integer not null default 1,
	large boolean not null default false,
	keys  text[],
	primary key (rule, large, seq)
) with (
	vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0,
	autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0
);
alter table recalc.outbox alter keys set storage external;

-- The keys that could not be relayed. A key may be too long for an index.
create table recalc.set_aside (
	rule     bigint not null,
	key      text not null,
	reason   text not null,
	at       timestamptz not null default pg_catalog.now(),
	key_hash bigint generated always as (pg_catalog.hashtextextended(key, 0)) stored,
	primary key (rule, key_hash)
);

-- What the replicas of each definition last saw of the catalogue. The table is
-- unlogged so that a crash, a failover or a restore empties it. Each of those
-- may undo commits that a value already shows, and a missing row starts over.
create unlogged table recalc.relays (
	definition bigint primary key,
	version    integer not null,
	rules      bigint[] not null,
	catalogue  bytea not null,
	seen_at    timestamptz not null default pg_catalog.now()
);
