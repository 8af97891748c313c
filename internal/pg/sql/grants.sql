-- The statements that would give this role what a relay needs and it lacks.
select format('grant %s on %s to %I;', string_agg(privilege, ', '), object, current_user) from (
	select 'usage', 'schema recalc' from pg_namespace where nspname = 'recalc' and not has_schema_privilege(oid, 'usage')
	union all
	select privilege, 'recalc.' || name
	from (values ('version', '{select}'::text[]), ('rules', '{select}'), ('captures', '{select}'), ('set_aside', '{select,insert}'),
		('relays', '{select,insert,update}'), ('outbox', '{select,insert,update,delete}')) needed (name, privileges),
		unnest(privileges) privilege, pg_class c
	where c.relname = name::name and c.relnamespace = to_regnamespace('recalc') and not has_table_privilege(c.oid, privilege)
	union all
	select 'execute', 'function recalc.' || proname from pg_proc
	where pronamespace = to_regnamespace('recalc') and proname in ('waiting', 'take') and not has_function_privilege(oid, 'execute')
) lacking (privilege, object) group by object order by object desc
