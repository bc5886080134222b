// Elements are built from nodes and strings alone, so no text can become markup.

const ARMING_MILLISECONDS = 600;
const ICONS = {
  again: "M4 12a8 8 0 1 0 3-6.2L4 9m0-5v5h5",
  agent: "M10 4 8 20M16 4l-2 16M5 9h15M4 15h15",
  attach: "m20 11-8 8a5 5 0 0 1-7-7l8-8a3.5 3.5 0 0 1 5 5l-8 8a2 2 0 0 1-3-3l7-7",
  check: "m5 12 5 5 9-10",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cross: "M6 6l12 12M18 6 6 18",
  file: "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5",
  memory: "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
  menu: "M4 7h16M4 12h16M4 17h16",
  open: "m9 6 6 6-6 6",
  pause: "M9 6v12M15 6v12",
  play: "M7 5v14l12-7z",
  plus: "M12 5v14M5 12h14",
  runs: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 7v5l3 2",
  search: "M18 11a7 7 0 1 1-14 0 7 7 0 0 1 14 0m2 9-4-4",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M7 7h10v10H7z",
  thought: "M6 12h.01M12 12h.01M18 12h.01",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
};

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** Builds an element, as in h("a.button", {href}, ...children). A child that is false, null or empty is left out. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** A part of a view, drawn again only when its facts change, so that focus and selection stay. */
export class Slot {
  #facts;

  constructor(element) {
    this.element = element;
  }

  /** Tells whether it has drawn. The focus returns to an element with the same `data-key`. */
  draw(facts, children) {
    if (this.#facts === JSON.stringify(facts)) return false;
    this.#facts = JSON.stringify(facts);
    const key = this.element.contains(document.activeElement) && document.activeElement.dataset.key;
    fill(this.element, children());
    if (key) this.element.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
    return true;
  }
}

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const iconButton = (name, label, onclick) =>
  h("button.ghost.square", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

/** Makes a button that a click which was meant for an earlier one cannot press. */
export function deliberateButton(selector, work, ...children) {
  const press = action(work);
  const button = h(selector, { disabled: true, onclick: (event) => event.detail <= 1 && press(event) }, children);
  setTimeout(() => (button.disabled = false), ARMING_MILLISECONDS);
  return button;
}

export const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

export const empty = (title, text) => h("div.empty", h("strong", title), h("p", text));

export function toast(text) {
  document.querySelector(".toast")?.remove();
  const shown = h("div.toast", { role: "alert" }, h("span", text));
  shown.append(iconButton("cross", "Dismiss", () => shown.remove()));
  document.body.append(shown);
}

/** Makes a handler that shows its error, and does not run twice at once. */
export function action(work) {
  let isBusy = false;
  return async (event) => {
    event?.preventDefault?.();
    if (isBusy) return;
    isBusy = true;
    document.querySelector(".toast")?.remove();
    try {
      await work(event);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message);
    } finally {
      isBusy = false;
    }
  };
}
