// Does the benchmark's job with BullMQ. It takes recalc's settings and serves the same routes.
import { Queue, Worker } from "bullmq";
import { createSigner, createVerifier } from "fast-jwt";
import Fastify from "fastify";
import { Cluster, Redis } from "ioredis";
import { Pool } from "undici";

const env = process.env;
const service = "products-sync-service";
const aggregate = "categoryStats";
const concurrency = 16;
const ttlSeconds = 300;
const delay = Number(env.BATCH_DELAY_SECONDS) * 1000;
const clustered = env.CACHE_MODE === "cluster";

const connect = (options) =>
  clustered ? new Cluster([env.CACHE_URL], options) : new Redis(env.CACHE_URL, options);
const keyOf = (id) => `${service}_${aggregate}_${id}`;

const cache = connect({ enableAutoPipelining: true });
// On a cluster, a queue's keys must share a slot.
const prefix = clustered ? "{bull}" : "bull";
const queue = new Queue(aggregate, {
  prefix,
  connection: connect({}),
  defaultJobOptions: { removeOnComplete: true, attempts: 10, backoff: { type: "exponential", delay: 1000 } },
});

const source = new Pool(env.PRODUCTS_SERVICE_URL, { headersTimeout: 15_000, bodyTimeout: 15_000 });
const token = createSigner({ key: env.JWT_SECRET, expiresIn: "1d" })({ sub: service, type: "service" });
const headers = { authorization: `Bearer ${token}`, "cache-control": "no-cache" };

async function get(path) {
  const { statusCode, body } = await source.request({ method: "GET", path, headers });
  if (statusCode !== 200) {
    await body.dump();
    throw new Error(`the source answered ${statusCode}`);
  }
  return body.json();
}

async function compute(categoryId) {
  let path = `/v1/products?category=${encodeURIComponent(categoryId)}`;
  if (env.JOB === "raw") return (await get(path)).data;
  const stockByBrand = env.JOB === "groups" ? {} : undefined;
  let productCount = 0;
  let totalStock = 0;
  let cents = 0;
  while (path) {
    const { data, links } = await get(path);
    for (const { price, stock, brand } of data) {
      productCount++;
      totalStock += stock;
      cents += Math.round(price * 100);
      if (stockByBrand) stockByBrand[brand] = (stockByBrand[brand] ?? 0) + stock;
    }
    path = links?.next;
  }
  const averagePrice = Math.round(cents / productCount) / 100;
  return { categoryId, productCount, totalStock, averagePrice, stockByBrand, computedAt: new Date() };
}

async function recompute(id) {
  const value = JSON.stringify(await compute(id));
  await cache.set(keyOf(id), value, "EX", ttlSeconds);
  return value;
}

const misses = new Map();
function load(id) {
  if (!misses.has(id)) misses.set(id, recompute(id).finally(() => misses.delete(id)));
  return misses.get(id);
}

// keepLastIfActive runs an id again if it was posted while it ran.
const jobOf = (id) => ({ name: "recompute", data: id, opts: { delay, deduplication: { id, keepLastIfActive: true } } });

function enqueue(ids) {
  const jobs = ids.map(jobOf);
  return jobs.length === 1 ? queue.add(jobs[0].name, jobs[0].data, jobs[0].opts) : queue.addBulk(jobs);
}

async function sweep() {
  const { data: ids } = await get("/v1/categories");
  for (let at = 0; at < ids.length; at += 1000) await enqueue(ids.slice(at, at + 1000));
}

if (env.ROLE !== "api") {
  const connection = connect({ maxRetriesPerRequest: null });
  // The limiter counts in fixed windows. A short one keeps a live change from waiting out a whole second.
  const limiter = env.RATE ? { max: 2, duration: 2000 / Number(env.RATE) } : undefined;
  const worker = new Worker(aggregate, async (job) => void (await recompute(job.data)), { prefix, connection, concurrency, limiter });
  worker.on("error", console.error);
  await worker.waitUntilReady();
}

const verify = createVerifier({ key: env.JWT_SECRET, algorithms: ["HS256"], requiredClaims: ["exp"], cache: true });
const answer = (reply, status, json) => void reply.code(status).type("application/json").send(`{"data":${json},"error":null}`);
const refuse = (reply, status, code, message) => void reply.code(status).send({ data: null, error: { code, message } });

function onRequest(request, reply, done) {
  try {
    verify(request.headers.authorization?.slice("Bearer ".length));
  } catch (error) {
    return refuse(reply, 401, "INVALID_TOKEN", error.message);
  }
  done();
}

const idsSchema = (name) => ({
  type: "object",
  required: [name],
  properties: {
    [name]: { type: "array", minItems: 1, maxItems: 100, items: { type: "string", pattern: "^[a-z0-9][a-z0-9._-]{0,63}$" } },
  },
});

const app = Fastify();
app.setErrorHandler((error, _, reply) =>
  error.statusCode < 500 ? refuse(reply, 400, "BAD_REQUEST", error.message) : refuse(reply, 503, "CACHE_UNAVAILABLE", error.message),
);
app.get("/ready", async () => "");
app.post("/v1/recalculations", { onRequest, schema: { body: idsSchema("categoryIds") } }, async ({ body }, reply) => {
  await enqueue(body.categoryIds);
  answer(reply, 202, `{"queued":${body.categoryIds.length},"scheduled":true}`);
});
app.get("/v1/category-stats/:id", { onRequest }, async ({ params }, reply) => {
  answer(reply, 200, (await cache.get(keyOf(params.id))) ?? (await load(params.id)));
});
// A job with a priority runs after every job without one.
app.post(`/v1/aggregates/${aggregate}/recalculations`, { onRequest, schema: { body: idsSchema("ids") } }, async ({ body }, reply) => {
  await queue.addBulk(body.ids.map((id) => ({ name: "recompute", data: id, opts: { priority: 10 } })));
  answer(reply, 202, `{"queued":${body.ids.length},"scheduled":true}`);
});
app.get(`/v1/aggregates/${aggregate}/values`, { onRequest, schema: { querystring: idsSchema("id") } }, async ({ query }, reply) => {
  const values = await cache.mget(query.id.map(keyOf));
  let members = "";
  for (const [i, id] of query.id.entries()) members += `${i ? "," : ""}"${id}":${values[i] ?? (await load(id))}`;
  answer(reply, 200, `{"values":{${members}},"errors":{}}`);
});
app.get(`/v1/queues/${aggregate}`, { onRequest }, async (_, reply) => {
  const { waiting, delayed, active } = await queue.getJobCounts("waiting", "delayed", "active");
  answer(reply, 200, JSON.stringify({ depth: waiting + delayed, running: active }));
});
app.post(`/v1/queues/${aggregate}/sweep`, { onRequest }, (_, reply) => {
  sweep().catch(console.error);
  answer(reply, 202, "{}");
});

await queue.waitUntilReady();
await app.listen({ host: env.HOST, port: Number(env.PORT) });
