// What a queue's figures mean, in a word and in a sentence. `recalc status` judges by the same rules.

import { h, setText } from "./dom.js";
import * as format from "./format.js";

const stalledAfter = 30;
const outboxLateAfter = 120;
const errorIsNewsFor = 30;
const drainRateSpan = 10;

export const backlog = (q) => q.depth + q.running + q.retrying + q.background;

// In an empty queue, the source's last error matters only if nothing has been stored around it.
function failedLately(q) {
  if (!q.source.lastErrorAt) return false;
  const age = format.secondsSince(q.source.lastErrorAt);
  return backlog(q) > 0 ? age < errorIsNewsFor : age < drainRateSpan && q.drainRate === 0;
}

const lastError = ({ source }) => source.lastErrorAt && { lead: `Last error, ${format.ago(source.lastErrorAt)}: `, text: source.lastError };

// A trouble has a label, a tone, and either `advice`, our own sentence, or `message`, the server's. It may have an error.
const causes = {
  paused: (q) => ({
    label: "Paused", tone: "warn",
    advice: `${q.running ? `The ${format.ids(q.running)} already running will finish, but no more are taken` : "No id is taken"} until the queue is resumed. Ids are still accepted, and reads still load.`,
  }),
  store_full: () => ({
    label: "Store full", tone: "bad",
    advice: "The store has reached `maxmemory` and has nothing to evict. Accepted ids are kept. Raise the limit or free memory; `recalc doctor` shows the headroom.",
  }),
  no_worker: (q) => ({
    label: "No worker", tone: q.stuck ? "bad" : "warn",
    advice: "No worker has reported, so ids wait. Start a replica with `ROLE=all` or `ROLE=worker` that defines this aggregate.",
  }),
  throttled: (q) => ({
    label: "Throttled", tone: "warn", error: lastError(q),
    advice: q.source.heldUntil
      ? `The source asked for a pause, and gets no call until ${format.clock(q.source.heldUntil)} (${format.ahead(q.source.heldUntil)}). If it is ready sooner, lift the hold.`
      : "The source asks for fewer calls, and workers slow down. Override the rate or the concurrency to stay under its limit.",
  }),
  source_failing: (q) => ({
    label: "Source failing", tone: "bad", error: lastError(q),
    advice: "Workers send only probes until the source answers again, then resume by themselves. No id is lost or uses an attempt meanwhile.",
  }),
};

const words = (name) => format.capital(name.replaceAll("_", " "));

// troublesOf lists what is wrong with a queue, the gravest first. One cause does not hide another.
export function troublesOf(q) {
  const holding = new Set([
    q.stuck,
    q.workers === 0 && "no_worker",
    q.source.heldUntil && "throttled",
    q.source.state === "failing" && "source_failing",
  ].filter(Boolean));
  const stopped = [...holding].map((cause) => causes[cause]?.(q) ?? { label: words(cause), tone: "bad", advice: "The queue is not moving." });
  return [
    ...stopped,
    !holding.size && q.due > 0 && q.running === 0 && q.drainRate === 0 && q.oldestSeconds > stalledAfter && {
      label: "Stalled", tone: "bad", advice: "Ids are due, but no worker takes them. Read a worker's log, and run `recalc doctor` there.",
    },
    q.depth >= q.capacity && {
      label: "Full", tone: "bad", advice: "New ids get 503 until the backlog shrinks. Add workers, raise the concurrency, or raise `MAX_QUEUE_SIZE`.",
    },
    ...q.warnings.map(({ kind, message }) => ({ label: words(kind), tone: "warn", message })),
    q.pass?.lastError && {
      label: "Listing failed", tone: "warn", error: { lead: "Last error: ", text: q.pass.lastError },
      advice: "The ids cannot be listed, so the pass cannot finish. recalc tries again by itself.",
    },
    q.outbox?.oldestSeconds > outboxLateAfter && {
      label: "Outbox behind", tone: "warn",
      advice: `Committed changes have waited ${format.duration(q.outbox.oldestSeconds)} in PostgreSQL. None is lost, but their values are stale. \`recalc doctor\` checks the relay's connection and grants.`,
    },
    q.outbox?.setAside > 0 && {
      label: "Keys set aside", tone: "warn",
      advice: `${format.count(q.outbox.setAside)} of the outbox's keys could not be relayed, so some changes were not recomputed. See \`RecalcOutboxKeysSetAside\` in the runbook.`,
    },
    !stopped.some((trouble) => trouble.error) && (q.retrying > 0 || failedLately(q)) && {
      label: "Errors", tone: "warn", error: lastError(q),
      advice: q.retrying ? `${format.ids(q.retrying)} failed and will be tried again, with at most half of the slots.` : "A call to the source failed lately.",
    },
  ].filter(Boolean);
}

// urgency is 0 only for a queue that needs no attention.
export const urgency = (q) => Math.max(Math.sign(q.dead), ...troublesOf(q).map(({ tone }) => (tone === "bad" ? 3 : 2)));

export function sourceHealth(q) {
  if (q.source.heldUntil) return "On hold";
  if (q.source.state !== "ok") return format.capital(q.source.state);
  if (q.retrying > 0 || failedLately(q)) return "Some errors";
  return q.workers === 0 ? "Unknown" : "Healthy";
}

export const lag = (q) => format.duration(Math.max(q.lagSeconds, q.oldestSeconds));

export const timeToEmpty = (q) => (backlog(q) === 0 ? "Empty" : q.secondsToEmpty ? format.duration(q.secondsToEmpty) : "–");

export function conditionPills() {
  const condition = h("span.pill");
  const dead = h("span.pill.bad");
  return {
    element: h("span.row.pills", null, condition, dead),
    update(q) {
      const moving = backlog(q) > 0 || q.drainRate > 0 || q.pass || q.outbox?.rows > 0;
      const [trouble] = troublesOf(q);
      condition.hidden = !trouble && !moving && q.dead > 0;
      condition.className = `pill dot ${trouble?.tone ?? "good"}`;
      setText(condition, trouble?.label ?? (moving ? "Moving" : "Idle"));
      dead.hidden = q.dead === 0;
      setText(dead, `${format.count(q.dead)} dead`);
    },
  };
}
