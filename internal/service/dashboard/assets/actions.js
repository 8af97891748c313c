// Running an operator's action: ask first if need be, then say what came of it.

import { byId, h } from "./dom.js";
import { capital } from "./format.js";

let toastTimer;

function toast(text, failed) {
  const box = byId("toast");
  const dismiss = () => box.replaceChildren();
  box.replaceChildren(h(failed ? "p.failed" : "p", null, h("span", null, text), h("button.quiet", { onclick: dismiss }, "Dismiss")));
  clearTimeout(toastTimer);
  if (!failed) toastTimer = setTimeout(dismiss, 6000);
}

// confirmed resolves to whether the operator agreed. Escape and the first focus both mean no.
export function confirmed(title, text, verb) {
  const dialog = byId("confirm");
  byId("confirm-title").textContent = title;
  byId("confirm-text").textContent = text;
  byId("confirm-yes").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

// action makes an event handler of run, which returns the sentence to show, or nothing if it
// was called off. The control ignores a second press meanwhile; disabling it would lose the focus.
export function action(run) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      const outcome = await run();
      if (outcome) toast(outcome, false);
    } catch (error) {
      toast(capital(error.message), true);
    }
    control.ariaBusy = null;
    document.dispatchEvent(new Event("acted"));
  };
}
