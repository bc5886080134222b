// These functions format numbers, times and memories for display.

import { h } from "./dom.js";

const STATUSES = {
  ok: "Finished",
  created: "Not started",
  running: "Running",
  waiting: "Needs you",
  failed: "Failed",
  limit: "Reached a limit",
  endpoint: "Service failed",
  interrupted: "Stopped",
  invalid: "Could not run",
};

export const statusName = (status) => STATUSES[status] ?? status;
export const pill = (status) => h("span.pill", { "data-status": status }, h("span", statusName(status)));
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;
export const baseName = (path) => path.split("/").pop();

export function cost({ cost: amount }) {
  if (amount == null) return "";
  const isTiny = amount > 0 && amount < 0.001;
  return `$${isTiny ? amount.toLocaleString("en", { maximumSignificantDigits: 2 }) : amount.toFixed(4)}`;
}

export const spent = (usage) =>
  [count(usage.steps, "step"), count(tokens(usage), "token"), cost(usage), usage.seconds >= 1 && `${Math.round(usage.seconds)} s`]
    .filter(Boolean)
    .join(" · ");

export const when = (time) =>
  new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function hit(found) {
  const origin = [found.source && baseName(found.source), found.page && `page ${found.page}`, found.place, found.author, found.time];
  return h(
    "article.hit",
    h("header", h("strong", origin.filter(Boolean).join(" · ") || `Item ${found.number}`), h("span", found.collection)),
    h("p", found.text),
    found.summary && h("p.remark", `Part of: ${found.summary}`),
  );
}
