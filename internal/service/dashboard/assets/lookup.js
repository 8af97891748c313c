// One id's story: the answer to "why is this value stale?".

import { action } from "./actions.js";
import { newest } from "./api.js";
import { troublesOf } from "./condition.js";
import { drop, retry } from "./dead.js";
import { facts, h, setText } from "./dom.js";
import * as format from "./format.js";
import { states } from "./ids.js";
import { go, place } from "./route.js";

function verdict({ state, again, entry }, q) {
  if (!entry.key) return "This aggregate does not allow that spelling of an id, so it has no value.";
  if (again) return "Being recomputed. It changed meanwhile, so it will run once more.";
  if (q.stuck && ["pending", "due", "retrying", "background"].includes(state)) return `Waiting in a queue that is not moving: ${troublesOf(q)[0].label.toLowerCase()}.`;
  if (states.has(state)) return states.get(state);
  return `No change is queued. If the value is wrong, its change ${q.outbox ? "is still in the outbox, or was made in a table that is not watched" : "was never posted"}.`;
}

function stored(entry) {
  if (!entry.exists) return entry.loading ? "Nothing yet; a load is under way" : "Nothing; the next read loads it";
  if (entry.absent) return "That the source has no value";
  return entry.ageSeconds === null ? "A value" : `A value computed ${format.duration(entry.ageSeconds)} ago`;
}

export function lookupPanel(calls) {
  let id, queue;
  let reading; // {text, at}, once the operator has asked for the value
  const input = h("input.grow", { id: "lookup", "aria-label": "Id", placeholder: "Id", autocapitalize: "off", autocomplete: "off", spellcheck: "false" });
  const form = h("form.row", { onsubmit: (event) => {
    event.preventDefault();
    go({ id: input.value });
  } }, input, h("button", null, "Look up"));

  const [name, state, summary] = [h("strong.id"), h("span.pill"), h("p", { role: "status" })];
  const details = facts("dl.details");
  const [value, readAt] = [h("pre", { id: "value" }), h("p.muted")];
  const valueBox = h("div", null, value, readAt);
  const readValue = async (of) => ({ text: (await calls.value(of)).replace(/^\{"data":(.*),"error":null\}\s*$/s, "$1"), at: Date.now() });
  const recompute = h("button", { id: "recompute", onclick: action(async () => {
    const { queued } = await calls.enqueue(id);
    return queued ? "Queued it." : "It was already waiting.";
  }) }, "Recompute");
  const read = h("button", { id: "read", title: "Reads through the cache, as a caller would", onclick: action(async () => {
    const asked = id;
    const found = await readValue(asked);
    if (asked === id) reading = found;
  }) }, "Read value");
  const ifDead = h("span.row", null,
    h("button", { onclick: action(() => retry(calls, [id])) }, "Retry"),
    h("button.danger", { onclick: action(() => drop(calls, [id])) }, "Drop"));
  const story = h("div.stack", { id: "story", hidden: true },
    h("div.row", null, name, state), summary, details.element, h("div.row", null, ifDead, recompute, read), valueBox);
  const failure = h("p.error", { role: "alert" });
  const element = h("section.card.stack", { tabindex: -1 }, h("h2", null, "Look up an id ", h("kbd", { title: "Shortcut" }, "/")), form, failure, story);

  // A value on show is read again with each story that has an entry, so it is never older than the entry
  // described above it. Without an entry a read would call the source, so the last one stays, with its time.
  async function storyAndValue() {
    const [asked, before] = [id, reading];
    const s = await calls.story(asked);
    if (!before || !s.entry.exists) return s;
    const found = s.entry.absent ? undefined : await readValue(asked).catch(() => undefined);
    if (asked === id && reading) reading = found;
    return s;
  }

  const load = newest(storyAndValue, (s, error) => {
    if (!id) return;
    setText(failure, error ? format.capital(error.message) : "");
    story.hidden = Boolean(error);
    if (error) return;
    valueBox.hidden = !reading;
    setText(value, reading?.text ?? "");
    setText(readAt, reading ? `Read at ${format.clock(reading.at)}` : "");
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
      s.entry.ttlSeconds > 0 && ["Expires", `in ${format.duration(s.entry.ttlSeconds)}`],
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
        story.hidden = true;
        reading = undefined;
        setText(failure, "");
      }
      if (!id) return;
      await load();
      if (changed) element.scrollIntoView({ block: "nearest" });
    },
  };
}
