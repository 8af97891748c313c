// Retrying and dropping dead ids.

import { action, confirmed } from "./actions.js";
import { h, setText } from "./dom.js";
import * as format from "./format.js";

const dropping = "A dropped id is forgotten with its error, and is not recomputed until it is posted again.";

function retried({ retried: queued, left }) {
  return `Queued ${format.ids(queued)} again.${left ? ` The queue has no room for the other ${format.count(left)}.` : ""}`;
}

const dropped = (reply) => `Dropped ${format.ids(reply.dropped)}.`;

export const retry = (calls, ids) => calls.retry({ ids }).then(retried);

export async function drop(calls, ids) {
  const what = ids.length === 1 ? format.id(ids[0]) : format.ids(ids.length);
  if (await confirmed(`Drop ${what}?`, dropping, "Drop")) return calls.drop({ ids }).then(dropped);
}

// deadTools acts on the ids in picked, and calls onPick after changing that set.
// "All" has buttons of its own, so that a selection can never turn into it.
export function deadTools(calls, picked, onPick) {
  let [onPage, total] = [[], 0];
  const setPicked = (ids, wanted) => {
    ids.forEach((id) => (wanted ? picked.add(id) : picked.delete(id)));
    onPick();
  };
  const withPicked = (act) => action(async () => {
    const ids = [...picked];
    const outcome = await act(calls, ids);
    if (outcome) setPicked(ids, false);
    return outcome;
  });
  const every = () => `every dead id, ${format.count(total)} in all`;

  const pickPage = h("input", { type: "checkbox", "aria-label": "Select this page", onchange: () => setPicked(onPage, pickPage.checked) });
  const retryPicked = h("button", { id: "retry", onclick: withPicked(retry) });
  const dropPicked = h("button.danger", { id: "drop", onclick: withPicked(drop) });
  const unpick = h("button.quiet", { id: "unpick", onclick: () => setPicked([...picked], false) }, "Untick");
  const retryAll = h("button", { id: "retry-all", onclick: action(async () => {
    if (await confirmed(`Retry ${every()}?`, "They are queued afresh, oldest first, as far as the queue has room.", "Retry all")) return calls.retry({ all: true }).then(retried);
  }) });
  const dropAll = h("button.danger", { id: "drop-all", onclick: action(async () => {
    if (await confirmed(`Drop ${every()}?`, dropping, "Drop all")) return calls.drop({ all: true }).then(dropped);
  }) });

  return {
    element: h("div.row.tools", null,
      h("span.row", null, h("label.row", null, pickPage, h("span", null, "Page")), retryPicked, dropPicked, unpick), h("span.row", null, retryAll, dropAll)),
    update(ids, dead) {
      [onPage, total] = [ids, dead];
      const ticked = ids.filter((id) => picked.has(id)).length;
      pickPage.checked = ticked > 0 && ticked === ids.length;
      pickPage.indeterminate = ticked > 0 && !pickPage.checked;
      retryPicked.disabled = dropPicked.disabled = unpick.hidden = picked.size === 0;
      setText(retryPicked, `Retry ${format.count(picked.size)}`);
      setText(dropPicked, `Drop ${format.count(picked.size)}`);
      setText(retryAll, `Retry all ${format.count(dead)}`);
      setText(dropAll, `Drop all ${format.count(dead)}`);
    },
  };
}
