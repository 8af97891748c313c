// One id's story: the answer to "why is this value stale?".

import { action } from "./actions.js";
import { newest } from "./api.js";
import { conditionOf } from "./condition.js";
import { facts, h, setText } from "./dom.js";
import * as format from "./format.js";
import { drop, retry, states } from "./ids.js";
import { go, place } from "./route.js";

function verdict({ state, again, entry }, q) {
  if (!entry.key) return "This aggregate does not allow that spelling of an id, so it has no value.";
  if (again) return "Being recomputed. It changed meanwhile, so it will run once more.";
  if (q.stuck && ["pending", "due", "retrying"].includes(state)) return `Waiting in a queue that is not moving: ${conditionOf(q).label.toLowerCase()}.`;
  return states.get(state) ?? "No change is waiting. If the value is wrong, its change was never posted.";
}

function stored(entry) {
  if (!entry.exists) return entry.loading ? "Nothing yet; a load is under way" : "Nothing; the next read loads it";
  if (entry.absent) return "That the source has no value";
  return entry.ageSeconds === null ? "A value" : `A value computed ${format.duration(entry.ageSeconds)} ago`;
}

export function lookupPanel(calls) {
  let id, queue;
  const input = h("input.grow", { id: "lookup", "aria-label": "Id", placeholder: "Id", autocapitalize: "off", autocomplete: "off", spellcheck: "false" });
  const form = h("form.row", { onsubmit: (event) => {
    event.preventDefault();
    go({ id: input.value });
  } }, input, h("button", null, "Look up"));

  const [name, state, summary] = [h("strong.id"), h("span.pill"), h("p", { role: "status" })];
  const details = facts("dl.details");
  const value = h("pre", { id: "value", hidden: true });
  const recompute = h("button", { id: "recompute", onclick: action(async () => {
    const { queued } = await calls.enqueue(id);
    return queued ? "Queued it." : "It was already waiting.";
  }) }, "Recompute");
  const read = h("button", { id: "read", title: "Reads through the cache, as a caller would", onclick: action(async () => {
    const asked = id;
    const text = await calls.value(asked);
    if (asked !== id) return;
    value.textContent = text.replace(/^\{"data":(.*),"error":null\}\s*$/s, "$1");
    value.hidden = false;
  }) }, "Read value");
  const ifDead = h("span.row", null,
    h("button", { onclick: action(() => retry(calls, { ids: [id] })) }, "Retry"),
    h("button.danger", { onclick: action(() => drop(calls, { ids: [id] })) }, "Drop"));
  const story = h("div.stack", { id: "story", hidden: true },
    h("div.row", null, name, state), summary, details.element, h("div.row", null, ifDead, recompute, read), value);
  const failure = h("p.error", { role: "alert" });
  const element = h("section.card.stack", null, h("h2", null, "Look up an id ", h("kbd", { title: "Shortcut" }, "/")), form, failure, story);

  const load = newest(() => calls.story(id), (s, error) => {
    if (!id) return;
    setText(failure, error ? format.capital(error.message) : "");
    story.hidden = Boolean(error);
    if (error) return;
    setText(name, format.id(s.id));
    setText(state, format.capital(s.state));
    state.className = `pill ${{ dead: "bad", retrying: "warn" }[s.state] ?? ""}`;
    setText(summary, verdict(s, queue));
    details.update([
      s.attempts && ["Attempts", format.count(s.attempts)],
      s.failedAt && ["Last failure", format.ago(s.failedAt)],
      s.lastError && ["Error", s.lastError],
      s.retryAt && ["Next attempt", format.ahead(s.retryAt)],
      s.entry.key && ["Cached", stored(s.entry)],
      s.entry.exists && ["Expires", `in ${format.duration(s.entry.ttlSeconds)}`],
      s.entry.key && ["Key", s.entry.key],
    ]);
    ifDead.hidden = s.state !== "dead";
    recompute.hidden = !s.entry.key || s.state === "dead";
    read.hidden = !s.entry.key;
  });

  return {
    element,
    async update(q) {
      queue = q;
      const changed = place().id !== id;
      if (changed) {
        id = place().id;
        input.value = id ?? "";
        story.hidden = value.hidden = true;
        setText(failure, "");
      }
      if (!id) return;
      await load();
      if (changed) element.scrollIntoView({ block: "nearest" });
    },
  };
}
