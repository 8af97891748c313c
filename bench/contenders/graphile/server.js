// Does the benchmark's job on PostgreSQL with Graphile Worker. A trigger adds its jobs.
import { createServer } from "node:http";
import { Logger, run } from "graphile-worker";
import { Redis } from "ioredis";
import pg from "pg";

const env = process.env;
const ttlSeconds = 300;
const cache = new Redis(env.CACHE_URL, { enableAutoPipelining: true });
const queries = new pg.Pool({ connectionString: env.DATABASE_URL, max: 16 });
const text = "select count(*)::int as orders, sum(cents)::int as revenue from orders where seller_id = $1";

async function recompute({ id }) {
  const { rows } = await queries.query({ name: "seller", text, values: [id] });
  const value = JSON.stringify({ id: String(id), ...rows[0], computedAt: new Date() });
  await cache.set(`products-sync-service_sellerStats_${id}`, value, "EX", ttlSeconds);
}

await run({
  taskList: { recompute },
  logger: new Logger(() => (level, message) => level === "error" && console.error(message)),
  // These are the settings on its page about performance.
  preset: {
    worker: {
      connectionString: env.DATABASE_URL,
      concurrentJobs: 24,
      maxPoolSize: 25,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    },
  },
});

// A job key collapses the changes of one seller, and adds a new job if the old one is running.
await queries.query(`
  create function capture() returns trigger language plpgsql as $$ begin
    perform graphile_worker.add_jobs(array(
      select ('recompute', json_build_object('id', seller_id), null, null, null, seller_id::text, null, null)::graphile_worker.job_spec
      from (select seller_id from new_rows union select seller_id from old_rows) changed
    ), job_key_preserve_run_at => true);
    return null;
  end $$;
  create trigger capture after update on orders referencing new table as new_rows old table as old_rows
    for each statement execute function capture()`);

createServer((_, response) => response.end()).listen(Number(env.PORT), env.HOST);
