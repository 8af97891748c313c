// One queue: why it is not moving, its charts, and the panels that act on it.

import { action, confirmed } from "./actions.js";
import * as api from "./api.js";
import { chart } from "./chart.js";
import { conditionOf, conditionPills, timeToEmpty } from "./condition.js";
import { facts, h, prose, setText } from "./dom.js";
import * as format from "./format.js";
import { longestSpan, samplesOf } from "./history.js";
import { idsPanel } from "./ids.js";
import { lookupPanel } from "./lookup.js";
import { settingsPanel } from "./settings.js";

function diagnosis() {
  const advice = h("p", { role: "status" });
  const when = h("span");
  const error = h("code");
  const lastError = h("p", null, when, error);
  const element = h("div.banner", { id: "diagnosis" }, advice, lastError);
  let shown;
  return {
    element,
    update(q) {
      const condition = conditionOf(q);
      element.hidden = !condition.advice;
      if (!condition.advice) return;
      element.className = `banner ${condition.tone}`;
      if (shown !== condition.label) advice.replaceChildren(h("strong", null, `${condition.label}. `), ...prose(condition.advice));
      shown = condition.label;
      lastError.hidden = q.source.state === "ok" || !q.source.lastErrorAt;
      if (lastError.hidden) return;
      setText(when, `Last error, ${format.ago(q.source.lastErrorAt)}: `);
      setText(error, q.source.lastError);
    },
  };
}

function charts(name) {
  const all = [
    chart({ field: "depth", title: "Depth", meaning: "waiting", show: format.count, tick: format.compact }),
    chart({ field: "rate", title: "Drain rate", meaning: "ids recomputed", show: format.rate, tick: format.compact, least: 1 }),
    chart({ field: "freshness", title: "Freshness", meaning: "from request to value", show: format.duration, tick: (s) => `${format.compact(s)} s`, least: 0.1 }),
  ];
  const update = () => all.forEach((c) => c.update(samplesOf(name), Number(span.value)));
  const span = h("select", { "aria-label": "Time span of the charts", onchange: update },
    [60_000, 300_000, longestSpan].map((ms) => h("option", { value: ms }, `Last ${format.duration(ms / 1000)}`)));
  return { span, element: h("div.charts", null, all.map((c) => c.element)), update };
}

export function queuePage(name, hasSiblings) {
  const calls = api.queue(name);
  const [pills, why, graphs, figures] = [conditionPills(), diagnosis(), charts(name), facts("dl.card.figures")];
  const [ids, lookup] = [idsPanel(name, calls), lookupPanel(calls)];
  const settings = settingsPanel(calls, (isAdmin) => {
    controls.hidden = panels.hidden = !isAdmin;
    readOnly.hidden = isAdmin;
  });
  let paused;

  const pause = h("button", { id: "pause", onclick: action(async () => {
    if (paused) return calls.resume().then(() => `Resumed ${name}.`);
    return calls.pause().then(() => `Paused ${name} on every replica.`);
  }) });
  const sweep = h("button", { id: "sweep", onclick: action(async () => {
    if (!(await confirmed(`Sweep ${name}?`, "One replica lists every id at the source and queues it, so every value is recomputed.", "Sweep"))) return;
    return calls.sweep().then(() => "The sweep was requested.");
  }) }, "Sweep");

  const controls = h("span.row", { hidden: true }, sweep, pause);
  const panels = h("div.panels", { hidden: true }, ids.element, h("div.stack", null, lookup.element, settings.element));
  const readOnly = h("p.banner", { id: "read-only", hidden: true }, prose("This token can only read. Ids, errors and actions need the scope `recalc:admin`."));

  return {
    element: h("div.stack", null,
      h("div.row.title", null,
        hasSiblings && h("a.crumb", { href: "#" }, "Queues"),
        h("h1", { tabindex: -1 }, name), pills.element, h("span.grow"), h("span.row", null, graphs.span, controls)),
      why.element, figures.element, graphs.element, panels, readOnly),
    async update(queues) {
      const q = queues.find((each) => each.name === name);
      paused = q.paused;
      setText(pause, paused ? "Resume" : "Pause");
      pause.classList.toggle("primary", paused);
      [pills, why, graphs].forEach((part) => part.update(q));
      figures.update([
        ["Capacity used", `${format.compact(q.depth)} of ${format.compact(q.capacity)}`],
        ["Oldest wait", format.duration(q.oldestSeconds)],
        ["Time to empty", timeToEmpty(q)],
        ["Workers", format.count(q.workers)],
        ["Source", q.workers === 0 ? "Unknown" : q.source.state === "ok" ? "Healthy" : format.capital(q.source.state)],
      ]);
      if (readOnly.hidden) await Promise.all([settings.update(), ids.update(q), lookup.update(q)]);
    },
  };
}
