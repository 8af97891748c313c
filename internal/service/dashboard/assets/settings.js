// The settings in force, and the overrides that change them on every replica.

import { action } from "./actions.js";
import { newest } from "./api.js";
import { h, setText } from "./dom.js";
import * as format from "./format.js";

const seconds = { unit: "seconds", show: format.duration };
const settings = [
  { name: "batch_delay", label: "Window", ...seconds },
  { name: "max_stale", label: "Max stale", ...seconds },
  { name: "ttl", label: "TTL", ...seconds },
  { name: "concurrency", label: "Concurrency", unit: "per worker", show: format.count, step: 1 },
  { name: "rate", label: "Rate limit", unit: "calls/s", show: (n) => (n ? format.rate(n) : "None") },
];

// Reading the settings takes the admin scope, so the reply also tells onAccess whether the token has it.
export function settingsPanel(calls, onAccess) {
  const rows = settings.map((setting) => ({
    ...setting,
    input: h("input", { id: `set-${setting.name}`, type: "number", min: 0, step: setting.step ?? "any", placeholder: setting.unit }),
    value: h("span"),
    mark: h("span.pill.warn", { hidden: true }, "override"),
  }));
  const clear = h("button", { id: "clear", type: "button", onclick: action(async () => {
    await calls.clearOverrides();
    return "The configured settings are in force again.";
  }) }, "Clear overrides");

  const element = h("form.card.stack", { id: "settings", onsubmit: action(async () => {
    const filled = rows.filter((row) => row.input.value !== "");
    if (filled.length === 0) throw new Error("enter a new value for at least one setting");
    await calls.override(Object.fromEntries(filled.map((row) => [row.name, row.input.valueAsNumber])));
    element.reset();
    return "Every replica follows within seconds.";
  }) },
    h("h2", null, "Settings"),
    h("div.settings", null, rows.flatMap((row) => [
      h("label", { for: row.input.id, title: row.name }, row.label), h("span.row", null, row.value, row.mark), row.input,
    ])),
    h("div.row.end", null, clear, h("button", { id: "apply" }, "Override")));

  const update = newest(calls.settings, (tuning, error) => {
    if (error?.status === 403) onAccess(false);
    if (error) return; // an outage has its own banner
    onAccess(true);
    for (const row of rows) {
      setText(row.value, row.show(tuning.effective[row.name]));
      row.mark.hidden = !(row.name in tuning.overrides);
    }
    clear.hidden = rows.every((row) => row.mark.hidden);
  });
  return { element, update };
}
