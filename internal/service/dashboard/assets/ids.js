// The ids in each state, a page at a time, with a checkbox for each dead one.

import { newest } from "./api.js";
import { deadTools } from "./dead.js";
import { h, keyed, setText } from "./dom.js";
import * as format from "./format.js";
import { go, linkTo, place } from "./route.js";

const pageSize = 25;

export const states = new Map([
  ["pending", "Waiting for the window to close."],
  ["due", "Waiting for a worker."],
  ["running", "Being recomputed."],
  ["retrying", "Failed, and waiting to be tried again."],
  ["background", "Part of a sweep, a pass or a backfill, and waiting until there is room."],
  ["dead", "Out of attempts, and left until retried, dropped or posted again."],
]);

// The tabs are radio buttons, which gives them the arrow keys.
function stateTabs() {
  const tabs = [...states.keys()].map((state) => {
    const radio = h("input", { type: "radio", name: "state", value: state, onchange: () => go({ state }) });
    const count = h("strong");
    return { state, radio, count, element: h(`label.${state}`, null, radio, h("span", null, format.capital(state)), count) };
  });
  return {
    element: h("div.tabs", { role: "radiogroup", "aria-label": "State" }, tabs.map((tab) => tab.element)),
    update(q, chosen) {
      for (const { state, radio, count, element } of tabs) {
        radio.checked = state === chosen;
        setText(count, q[state] < 100_000 ? format.count(q[state]) : format.compact(q[state]));
        element.classList.toggle("some", q[state] > 0);
      }
    },
  };
}

function row(id, queue, picked) {
  const box = h("input", { type: "checkbox", "aria-label": `Select ${format.id(id)}`, onchange: () => (box.checked ? picked.add(id) : picked.delete(id)) });
  const link = h("a.id", null, format.id(id));
  const history = h("span.muted");
  const error = h("code.reason");
  return {
    element: h("li", null, box, link, history, error),
    update(item) {
      box.hidden = item.state !== "dead";
      box.checked = picked.has(id);
      link.href = linkTo({ queue, state: item.state, id });
      setText(history, [
        item.attempts && `${item.attempts} ${item.attempts === 1 ? "attempt" : "attempts"}`,
        item.failedAt && `failed ${format.ago(item.failedAt)}`,
        item.retryAt && `next try ${format.ahead(item.retryAt)}`,
      ].filter(Boolean).join(" · "));
      setText(error, item.lastError);
    },
  };
}

export function idsPanel(queue, calls) {
  const tabs = stateTabs();
  const picked = new Set(); // kept from page to page
  let state, opening;
  let dead = 0;
  let cursors = [""]; // of each page up to the one shown
  let page = { ids: [], next: "" };

  const tools = deadTools(calls, picked, draw);
  const list = h("ul.ids", { onchange: draw });
  const showRows = keyed(list, (item) => item.id, (id) => row(id, queue, picked));
  const meaning = h("p.muted.meaning");
  const empty = h("p.empty");
  const turnTo = (to) => {
    cursors = to;
    load();
  };
  const previous = h("button.browse", { id: "previous", onclick: () => turnTo(cursors.slice(0, Math.max(1, cursors.length - 1))) }, "Previous");
  const next = h("button.browse", { id: "next", onclick: () => page.next === cursors.at(-1) || turnTo([...cursors, page.next]) }, "Next");
  const pageNumber = h("span.muted.grow");
  const pager = h("div.row.pager", null, pageNumber, previous, next);

  function draw() {
    const here = page.ids.map((item) => item.id);
    // Only a page that is the whole list shows that a ticked id is no longer dead.
    if (cursors.length === 1 && !page.next) for (const id of picked) if (!here.includes(id)) picked.delete(id);
    showRows(page.ids);
    list.classList.toggle("bare", page.ids.every((item) => item.state !== "dead" && !item.lastError));
    tools.element.hidden = state !== "dead" || (here.length === 0 && !page.next);
    tools.update(here, dead);
    previous.disabled = cursors.length === 1;
    next.disabled = !page.next;
    pager.hidden = previous.disabled && next.disabled;
    setText(pageNumber, `Page ${cursors.length}`);
  }

  const load = newest(() => calls.ids(state, cursors.at(-1), pageSize), (found, error) => {
    if (error) return setText(empty, format.capital(error.message));
    if (found.ids.length === 0 && !found.next && cursors.length > 1) return turnTo([""]); // the queue has moved on
    page = found;
    setText(empty, page.ids.length ? "" : page.next ? "None on this page." : `No id is ${state}.`);
    draw();
  });

  return {
    element: h("section.card.listing", { "aria-label": "Ids by state", tabindex: -1 }, tabs.element, meaning, list, empty, pager, tools.element),
    update(q) {
      dead = q.dead;
      // A few due ids are gone in a moment, and would leave an empty list open.
      opening ??= ["dead", "retrying"].find((s) => q[s] > 0) ?? ["due", "background"].find((s) => q[s] > pageSize) ?? "pending";
      const wanted = states.has(place().state) ? place().state : opening;
      if (wanted !== state) {
        [state, cursors, page] = [wanted, [""], { ids: [], next: "" }];
        setText(meaning, states.get(state));
        setText(empty, "");
        draw();
      }
      tabs.update(q, state);
      return load();
    },
  };
}
