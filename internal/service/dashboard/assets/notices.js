// The banners of a queue's troubles, and the progress of its pass.

import { h, keyed, prose, setText } from "./dom.js";
import * as format from "./format.js";

// banner shows one trouble, or hides without one.
export function banner(attributes) {
  const [label, body, lead, error] = [h("strong", { role: "status" }), h("span"), h("span"), h("code")];
  const lastError = h("p", null, lead, error);
  const element = h("div.banner", attributes, h("p", null, label, body), lastError);
  let shown;
  return {
    element,
    update(trouble) {
      element.hidden = !trouble;
      if (!trouble) return;
      element.className = `banner ${trouble.tone}`;
      setText(label, `${trouble.label}. `);
      const text = trouble.advice ?? trouble.message;
      if (text !== shown) body.replaceChildren(...(trouble.advice ? prose(text) : [text]));
      shown = text;
      lastError.hidden = !trouble.error;
      setText(lead, trouble.error?.lead ?? "");
      setText(error, trouble.error?.text ?? "");
    },
  };
}

export function banners() {
  const element = h("div.stack", { id: "troubles" });
  const show = keyed(element, (trouble) => trouble.place, () => banner());
  return { element, update: (troubles) => show(troubles.map((trouble, place) => ({ ...trouble, place }))) };
}

function progressOf({ listing, done, total, secondsLeft }) {
  const left = secondsLeft === null ? "" : `${listing ? "at least" : "about"} ${format.duration(secondsLeft)} left`;
  return [
    `${format.count(done)} of ${format.ids(total)} done`,
    listing && "more are being listed",
    left || (!listing && "not moving now"),
  ].filter(Boolean).join(" · ");
}

export function passProgress() {
  const [reason, figures] = [h("span.grow"), h("span.muted")];
  const bar = h("progress", { "aria-label": "Progress of the pass" });
  const element = h("div.pass", null, h("p.row", null, reason, figures), bar);
  return {
    element,
    update({ pass }) {
      element.hidden = !pass;
      if (!pass) return;
      setText(reason, `A pass is under way (${pass.reason}).`);
      setText(figures, progressOf(pass));
      bar.max = Math.max(pass.total, 1);
      bar.value = pass.done;
    },
  };
}
