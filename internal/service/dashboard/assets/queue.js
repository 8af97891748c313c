// One queue: why it is not moving, its charts, and the panels that act on it.

import { action, confirmed } from "./actions.js";
import * as api from "./api.js";
import { chart } from "./chart.js";
import { conditionPills, lag, sourceHealth, timeToEmpty, troublesOf, urgency } from "./condition.js";
import { facts, h, prose, setText } from "./dom.js";
import * as format from "./format.js";
import { longestSpan, samplesOf } from "./history.js";
import { idsPanel } from "./ids.js";
import { lookupPanel } from "./lookup.js";
import { banner, banners, passProgress } from "./notices.js";
import { settingsPanel } from "./settings.js";

function charts(name) {
  const all = [
    chart({ field: "depth", title: "Depth", meaning: "live ids waiting", show: format.count, tick: format.compact }),
    chart({ field: "rate", title: "Drain rate", meaning: "ids recomputed", show: format.rate, tick: format.compact, least: 1 }),
    chart({ field: "freshness", title: "Freshness", meaning: "from request to value", show: format.duration, tick: (s) => `${format.compact(s)} s`, least: 0.1 }),
  ];
  const update = () => all.forEach((c) => c.update(samplesOf(name), Number(span.value)));
  const span = h("select", { "aria-label": "Time span of the charts", onchange: update },
    [60_000, 300_000, longestSpan].map((ms) => h("option", { value: ms }, `Last ${format.duration(ms / 1000)}`)));
  return { element: h("div.charts", null, all.map((c) => c.element), span), update };
}

function figuresOf(q) {
  return [
    ["Capacity used", `${format.compact(q.depth)} of ${format.compact(q.capacity)}`],
    ["Lag", lag(q)],
    ["Time to empty", timeToEmpty(q)],
    ["Workers", format.count(q.workers)],
    ["Source", sourceHealth(q)],
    q.source.pace > 0 && ["Learned pace", format.rate(q.source.pace)],
    q.outbox && ["Outbox", q.outbox.rows ? `${format.compact(q.outbox.rows)}, for ${format.duration(q.outbox.oldestSeconds)}` : "Empty"],
  ];
}

function queueControls(name, calls) {
  let paused;
  const pause = h("button", { id: "pause", onclick: action(async () => {
    if (paused) return calls.resume().then(() => `Resumed ${name}.`);
    return calls.pause().then(() => `Paused ${name} on every replica. Ids that are running will finish.`);
  }) });
  const lift = h("button.primary", { id: "lift", onclick: action(async () => {
    if (!(await confirmed("Lift the hold?", "Every replica calls the source again now, although it asked for a pause.", "Lift hold"))) return;
    return calls.resume().then(() => "The hold is lifted.");
  }) }, "Lift hold");
  const sweep = h("button", { id: "sweep", onclick: action(async () => {
    if (!(await confirmed(`Sweep ${name}?`, "Every id is listed at the source and recomputed in the background lane. Live changes go ahead of them.", "Sweep"))) return;
    return calls.sweep().then(() => "The sweep was requested.");
  }) }, "Sweep");
  return {
    element: h("span.row", { hidden: true }, lift, sweep, pause),
    update(q) {
      paused = q.paused;
      setText(pause, paused ? "Resume" : "Pause");
      pause.classList.toggle("primary", paused);
      lift.hidden = paused || !q.source.heldUntil; // while paused, Resume lifts it
      sweep.hidden = !q.hasSweep;
    },
  };
}

export function queuePage(name, hasSiblings) {
  const calls = api.queue(name);
  const [pills, controls, pass, graphs] = [conditionPills(), queueControls(name, calls), passProgress(), charts(name)];
  const [gravest, others, figures] = [banner({ id: "diagnosis", tabindex: 0 }), banners(), facts("dl.figures")];
  const [ids, lookup] = [idsPanel(name, calls), lookupPanel(calls)];
  const settings = settingsPanel(calls, (isAdmin) => {
    controls.element.hidden = panels.hidden = !isAdmin;
    readOnly.hidden = isAdmin;
  });

  const elsewhere = h("a.pill.warn", { id: "elsewhere", href: "#" });
  const panels = h("div.panels", { hidden: true }, ids.element, h("div.stack", null, lookup.element, settings.element));
  const readOnly = h("p.banner", { id: "read-only", hidden: true }, prose("This token can only read. Ids, errors and actions need the scope `recalc:admin`."));

  return {
    element: h("div.stack", null,
      hasSiblings && h("nav.row", null, h("a.crumb", { href: "#" }, "Queues"), elsewhere),
      h("div.head", { tabindex: -1 },
        h("div.row.title", null, h("h1", { tabindex: -1 }, name), pills.element, controls.element), gravest.element),
      others.element, h("div.card.stack", null, figures.element, pass.element), graphs.element, panels, readOnly),
    async update(queues) {
      const q = queues.find((each) => each.name === name);
      const troubles = troublesOf(q);
      gravest.update(troubles[0]);
      others.update(troubles.slice(1));
      figures.update(figuresOf(q));
      [pills, controls, pass, graphs].forEach((part) => part.update(q));
      const troubled = queues.filter((each) => each !== q && urgency(each)).length;
      elsewhere.hidden = troubled === 0;
      setText(elsewhere, troubled === 1 ? "1 other needs attention" : `${troubled} others need attention`);
      if (readOnly.hidden) await Promise.all([settings.update(), ids.update(q), lookup.update(q)]);
    },
  };
}
