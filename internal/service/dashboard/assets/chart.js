// Line charts of one field of the samples, drawn in a 100 by 100 box that CSS stretches.

import { h, setText, svg } from "./dom.js";
import * as format from "./format.js";

// A longer silence is drawn as a gap, not as a line through figures that nobody saw.
const longestStep = 4000;

// ceiling is a round number at or above n, whose half is round too.
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= n);
}

// sparkline is a chart without labels. Its update returns the points that it drew and their scale.
export function sparkline(field, least = 2) {
  const area = svg("path.area");
  const line = svg("path.line");
  const element = svg(`svg.plot.${field}`, { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, area, line);

  function update(samples, span) {
    const start = (samples.at(-1)?.at ?? 0) - span;
    const seen = samples.filter((s) => s.at >= start && s[field] !== null);
    const top = ceiling(Math.max(least, ...seen.map((s) => s[field])));
    const points = seen.map((s) => ({ at: s.at, value: s[field], x: (100 * (s.at - start)) / span, y: 100 - (100 * s[field]) / top }));

    const runs = [];
    points.forEach((p, i) => (i && p.at - points[i - 1].at <= longestStep ? runs.at(-1).push(p) : runs.push([p])));
    const through = (run) => run.map((p) => `${p.x.toFixed(2)} ${p.y.toFixed(2)}`).join("L");
    line.setAttribute("d", runs.map((run) => `M${through(run)}h0`).join(""));
    area.setAttribute("d", runs.map((run) => `M${run[0].x} 100L${through(run)}V100z`).join(""));
    return { points, top };
  }
  return { element, update };
}

// chart adds a scale and a readout, which follows the pointer or the arrow keys.
export function chart({ field, title, meaning, show, tick = show, least }) {
  const plot = sparkline(field, least);
  const value = h("strong.figure");
  const note = h("span.muted");
  const [high, middle, since] = [h("span"), h("span"), h("span")];
  const marker = h("div.marker", { hidden: true });
  let points = [];
  let latest = null;
  let aim = null; // where the operator points, from 0 to 100

  const nearest = () => points.reduce((best, p) => (Math.abs(p.x - aim) < Math.abs(best.x - aim) ? p : best), points[0]);

  function readOut() {
    const point = aim === null ? null : nearest();
    const shown = point ? point.value : latest;
    setText(value, shown === null ? "–" : show(shown));
    setText(note, point ? `at ${format.clock(point.at)}` : meaning);
    marker.hidden = !point;
    if (point) marker.style.left = `${point.x}%`;
  }

  function aimAt(x) {
    aim = x;
    readOut();
  }

  function step(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || !points.length) return;
    event.preventDefault();
    aimAt(aim === null ? 100 : (points[points.indexOf(nearest()) + by]?.x ?? aim));
  }

  const canvas = h("div.canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": `${title} over time. The arrow keys step through it.`,
    onpointermove: (event) => aimAt((100 * (event.clientX - canvas.getBoundingClientRect().left)) / canvas.clientWidth),
    onpointerleave: () => aimAt(null),
    onblur: () => aimAt(null),
    onkeydown: step,
  }, plot.element, marker);

  return {
    element: h(`section.card.chart.${field}`, null,
      h("h2", null, title),
      h("p", null, value, " ", note),
      h("div.axes", null,
        h("div.y", { "aria-hidden": "true" }, high, middle, h("span", null, "0")),
        canvas,
        h("div.x", { "aria-hidden": "true" }, since, h("span", null, "now")))),
    update(samples, span) {
      const drawn = plot.update(samples, span);
      points = drawn.points;
      latest = samples.at(-1)?.[field] ?? null;
      setText(high, tick(drawn.top));
      setText(middle, tick(drawn.top / 2));
      setText(since, `${format.duration(span / 1000)} ago`);
      readOut();
    },
  };
}
