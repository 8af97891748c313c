// What a queue's figures mean, in a word and in a sentence.

import { h, setText } from "./dom.js";
import * as format from "./format.js";

const causes = {
  paused: {
    label: "Paused", tone: "warn",
    advice: "Ids are still accepted and reads still load, but nothing is recomputed until the queue is resumed.",
  },
  no_worker: {
    label: "No worker", tone: "bad",
    advice: "Ids are waiting and no worker has reported. Start a replica with `ROLE=all` or `ROLE=worker` that defines this aggregate.",
  },
  store_full: {
    label: "Store full", tone: "bad",
    advice: "The store has reached `maxmemory` and has nothing to evict. Accepted ids are kept. Raise the limit or free memory; `recalc doctor` shows the headroom.",
  },
  throttled: {
    label: "Throttled", tone: "warn",
    advice: "The source asks recalc to slow down, and workers wait as long as it says. Override the rate or the concurrency to stay under its limit.",
  },
  source_failing: {
    label: "Source failing", tone: "bad",
    advice: "Workers send only probes until the source answers again, then resume by themselves. No id is lost or parked meanwhile.",
  },
};

// conditionOf has advice only for a queue that needs attention.
export function conditionOf(q) {
  if (q.stuck) return causes[q.stuck];
  if (q.depth >= q.capacity) {
    return { label: "Full", tone: "bad", advice: "New ids get 503 until the backlog shrinks. Add workers, raise the concurrency, or raise `MAX_QUEUE_SIZE`." };
  }
  return { label: q.depth + q.running > 0 || q.drainRate > 0 ? "Moving" : "Idle", tone: "good" };
}

export const timeToEmpty = (q) => (q.depth + q.running === 0 ? "Empty" : q.secondsToEmpty === null ? "–" : format.duration(q.secondsToEmpty));

export function conditionPills() {
  const condition = h("span.pill");
  const dead = h("span.pill.bad");
  return {
    element: h("span.row.pills", null, condition, dead),
    update(q) {
      const { label, tone } = conditionOf(q);
      condition.className = `pill dot ${tone}`;
      setText(condition, label);
      dead.hidden = q.dead === 0;
      setText(dead, `${format.count(q.dead)} dead`);
    },
  };
}
