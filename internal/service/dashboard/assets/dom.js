// Building and updating elements. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

// h("a.pill.bad", {href, onclick}, "text", child) makes an element.
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, attributes, children);
}

export function svg(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, attributes, children);
}

function fill(element, classes, attributes, children) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

// setText leaves equal text alone, so that a selection in it survives an update.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// keyed keeps one child of parent for each key. create(key) returns {element, update(item)}.
// A child that stays is not rebuilt, so it keeps its focus and its checkbox.
export function keyed(parent, keyOf, create) {
  const parts = new Map();
  return (items) => {
    const wanted = new Map(items.map((item) => [keyOf(item), item]));
    for (const [key, part] of parts) {
      if (wanted.has(key)) continue;
      part.element.remove();
      parts.delete(key);
    }
    let next = parent.firstChild;
    for (const [key, item] of wanted) {
      if (!parts.has(key)) parts.set(key, create(key));
      const part = parts.get(key);
      part.update(item);
      if (part.element === next) next = next.nextSibling;
      else parent.insertBefore(part.element, next);
    }
  };
}

// facts is a list of labelled values. Its update takes [label, text] pairs, and skips false ones.
export function facts(selector) {
  const element = h(selector);
  const show = keyed(element, ([label]) => label, (label) => {
    const value = h("dd");
    return { element: h("div", null, h("dt", null, label), value), update: ([, text]) => setText(value, text) };
  });
  return { element, update: (pairs) => show(pairs.filter(Boolean)) };
}

// prose turns the `quoted` parts of one of our own sentences into code.
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", null, part) : part));
