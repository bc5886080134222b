// The server parses Markdown, and this module builds its elements.

import { action, fill, h, icon, iconButton } from "./dom.js";

const COPIED_MILLISECONDS = 1500;

export const markdown = (nodes) => h("div.prose", nodes.map(element));

function element(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...children] = node;
  const built = h(tag, attributes, children.map(element));
  if (tag === "figure") built.firstChild.append(copyButton("Copy code", built.lastChild.textContent));
  return tag === "table" ? h("div.table", { tabindex: 0 }, built) : built;
}

export function copyButton(label, text) {
  const onclick = action(async () => {
    if (!navigator.clipboard) throw new Error("The browser allows copying only over HTTPS or on localhost.");
    await navigator.clipboard.writeText(text);
    fill(button, icon("check"));
    setTimeout(() => fill(button, icon("copy")), COPIED_MILLISECONDS);
  });
  const button = iconButton("copy", label, onclick);
  return button;
}
