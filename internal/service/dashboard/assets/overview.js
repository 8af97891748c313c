// Every queue at a glance.

import { sparkline } from "./chart.js";
import { conditionOf, conditionPills, timeToEmpty } from "./condition.js";
import { facts, h, keyed, setText } from "./dom.js";
import * as format from "./format.js";
import { samplesOf } from "./history.js";
import { linkTo } from "./route.js";

function card(name) {
  const pills = conditionPills();
  const depth = sparkline("depth");
  const figures = facts("dl.figures");
  return {
    element: h("a.card.summary", { href: linkTo({ queue: name }) },
      h("div.name", null, h("h2", null, name), pills.element), depth.element, figures.element),
    update(q) {
      pills.update(q);
      depth.update(samplesOf(name), 60_000);
      figures.update([
        ["Depth", format.count(q.depth)],
        ["Oldest wait", format.duration(q.oldestSeconds)],
        ["Drain rate", format.rate(q.drainRate)],
        ["Time to empty", timeToEmpty(q)],
      ]);
    },
  };
}

// Queues that need attention come first.
const urgency = (q) => ({ bad: 3, warn: 2 })[conditionOf(q).tone] ?? Math.sign(q.dead);

export function overview() {
  const summary = h("p.muted");
  const list = h("div.stack");
  const show = keyed(list, (q) => q.name, card);
  return {
    element: h("div.stack", null, h("div", null, h("h1", { tabindex: -1 }, "Queues"), summary), list),
    update(queues) {
      const troubled = queues.filter(urgency).length;
      setText(summary, troubled ? `${troubled} of ${queues.length} ${troubled === 1 ? "needs" : "need"} attention.` : queues.length ? "All are healthy." : "This token may read no queue.");
      show(queues.toSorted((a, b) => urgency(b) - urgency(a)));
    },
  };
}
