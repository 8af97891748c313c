// Every queue at a glance.

import { sparkline } from "./chart.js";
import { conditionPills, lag, timeToEmpty, urgency } from "./condition.js";
import { facts, h, keyed, setText } from "./dom.js";
import * as format from "./format.js";
import { samplesOf } from "./history.js";
import { passProgress } from "./notices.js";
import { linkTo, place } from "./route.js";

function card(name) {
  const pills = conditionPills();
  const depth = sparkline("depth");
  const figures = facts("dl.figures");
  const pass = passProgress();
  return {
    element: h("a.card.summary", { href: linkTo({ queue: name }) },
      h("div.name", null, h("h2", null, name), pills.element), depth.element, figures.element, pass.element),
    update(q) {
      pills.update(q);
      pass.update(q);
      depth.update(samplesOf(name), 60_000);
      figures.update([
        ["Depth", format.count(q.depth)],
        ["Lag", lag(q)],
        ["Drain rate", format.rate(q.drainRate)],
        ["Time to empty", timeToEmpty(q)],
      ]);
    },
  };
}

export function overview() {
  const summary = h("p.muted");
  const unknown = h("p.banner.warn", { id: "unknown", role: "alert" });
  const list = h("div.stack");
  const show = keyed(list, (q) => q.name, card);
  return {
    element: h("div.stack", null, h("div", null, h("h1", { tabindex: -1 }, "Queues"), summary), unknown, list),
    update(queues) {
      unknown.hidden = !place().queue;
      setText(unknown, `There is no queue named ${format.id(place().queue ?? "")}, or this token may not read it.`);
      const troubled = queues.filter(urgency).length;
      setText(summary, troubled ? `${troubled} of ${queues.length} ${troubled === 1 ? "needs" : "need"} attention.` : queues.length ? "All are healthy." : "This token may read no queue.");
      show(queues.toSorted((a, b) => urgency(b) - urgency(a)));
    },
  };
}
