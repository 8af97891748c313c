// Running an operator's action: ask first if need be, then say what came of it.

import { token } from "./api.js";
import { byId, h } from "./dom.js";
import { capital } from "./format.js";

let toastTimer;
let subject; // the name of the queue whose page is open

const dismiss = () => byId("toast").replaceChildren();

function toast(text, failed) {
  byId("toast").replaceChildren(h(failed ? "p.failed" : "p", null, h("span", null, text), h("button.quiet", { onclick: dismiss }, "Dismiss")));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(dismiss, failed ? 20_000 : 6000);
}

// dismissFailure takes away an error whose cause has passed.
export const dismissFailure = () => byId("toast").querySelector(".failed")?.remove();

// turnTo begins another page. The question and the toast of the one before go with it.
export function turnTo(queue) {
  subject = queue;
  byId("confirm").close("");
  dismiss();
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
    const [control, queue] = [event.currentTarget, subject];
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    dismiss();
    const [text, failed] = await run().then((outcome) => [outcome, false], (error) => [capital(error.message), true]);
    control.ariaBusy = null;
    if (text && token.get()) toast(queue === subject ? text : `${queue}: ${text}`, failed);
    document.dispatchEvent(new Event("acted"));
  };
}

// countPressesOnce drops the second click of a double-click, and the repeats of a held key. By then the
// button may mean the opposite, or another may have taken its place. Buttons that only browse are exempt.
export function countPressesOnce() {
  const drop = (isRepeat) => (event) => {
    if (!isRepeat(event) || !event.target.matches("button:not(.browse), input:not([type])")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", drop((event) => event.detail > 1), { capture: true });
  document.addEventListener("keydown", drop((event) => event.repeat && event.key === "Enter"), { capture: true });
}
