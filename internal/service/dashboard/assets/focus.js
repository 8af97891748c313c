// Keeping the keyboard's place. When the control that has the focus is hidden, disabled, moved or removed,
// the focus returns to it if it can, and otherwise goes to the nearest panel around it.

let trail = []; // the focused control, and then the elements around it that can take the focus

const usable = (element) => element?.isConnected && !element.disabled && element.checkVisibility();

function remember({ target }) {
  if (target.closest("dialog, #toast")) return; // once those close, the place is where it was before
  trail = [];
  for (let at = target; at; at = at.parentElement.closest("[tabindex]")) trail.push(at);
}

function restore() {
  const { activeElement, body } = document;
  if (activeElement === body || !usable(activeElement)) trail.find(usable)?.focus({ preventScroll: true });
}

export function keepFocus() {
  document.addEventListener("focusin", remember);
  document.addEventListener("pointerdown", ({ target }) => {
    if (!trail[0]?.contains(target) && !target.closest("dialog, #toast")) trail = [];
  });
  new MutationObserver(restore).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "disabled", "open"] });
}
