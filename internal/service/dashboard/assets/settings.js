// The settings in force, and the overrides that change them on every replica.

import { action } from "./actions.js";
import { newest } from "./api.js";
import { h, setText } from "./dom.js";
import { rate, time, whole } from "./units.js";

const settings = [
  { name: "batch_delay", label: "Window", unit: time },
  { name: "max_stale", label: "Max stale", unit: time },
  { name: "ttl", label: "TTL", unit: time },
  { name: "concurrency", label: "Concurrency", unit: whole },
  { name: "rate", label: "Rate limit", unit: rate },
];

function typedValue({ label, unit, input }) {
  const value = unit.read(input.value.trim());
  if (Number.isFinite(value)) return value;
  input.focus();
  throw new Error(`${label} cannot be "${input.value}": use ${unit.hint}. Nothing was changed.`);
}

// Reading the settings takes the admin scope, so the reply also tells onAccess whether the token has it.
export function settingsPanel(calls, onAccess) {
  const rows = settings.map((setting) => ({
    ...setting,
    input: h("input", { id: `set-${setting.name}`, placeholder: setting.unit.example, autocapitalize: "off", autocomplete: "off", spellcheck: "false" }),
    value: h("span"),
    mark: h("span.pill", { hidden: true }),
  }));
  const ignored = h("p.error", { id: "ignored", role: "status" });
  const clear = h("button", { id: "clear", type: "button", onclick: action(async () => {
    await calls.clearOverrides();
    return "The configured settings are in force again.";
  }) }, "Clear overrides");

  const element = h("form.card.stack", { id: "settings", tabindex: -1, onsubmit: action(async () => {
    const filled = rows.filter((row) => row.input.value.trim() !== "");
    if (filled.length === 0) throw new Error("enter a new value for at least one setting");
    const { effective } = await calls.override(Object.fromEntries(filled.map((row) => [row.name, typedValue(row)])));
    element.reset();
    return `${filled.map(({ label, unit, name }) => `${label}: ${unit.show(effective[name])}.`).join(" ")} Every replica follows within seconds.`;
  }) },
    h("h2", null, "Settings"), ignored,
    h("div.settings", null, rows.flatMap((row) => [
      h("label", { for: row.input.id, title: row.name }, row.label), h("span.row", null, row.value, row.mark), row.input,
    ])),
    h("div.row.end", null, clear, h("button", { id: "apply" }, "Override")));

  const update = newest(calls.settings, (tuning, error) => {
    if (error?.status === 403) onAccess(false);
    if (error) return; // an outage has its own banner
    onAccess(true);
    setText(ignored, tuning.ignored && `The overrides are ignored: ${tuning.ignored}`);
    for (const { name, unit, value, mark } of rows) {
      setText(value, unit.show(tuning.effective[name]));
      mark.hidden = !(name in tuning.overrides);
      if (mark.hidden) continue;
      mark.className = `pill ${tuning.ignored ? "bad" : "warn"}`;
      setText(mark, tuning.ignored ? `${unit.show(tuning.overrides[name])} ignored` : "override");
    }
    clear.hidden = !tuning.ignored && rows.every((row) => row.mark.hidden);
  });
  return { element, update };
}
