// This view lists and searches past runs, with what they cost.

import { fetchJson, keepFresh } from "./api.js";
import { Slot, action, empty, h, link } from "./dom.js";
import { cost, count, pill, tokens, when } from "./format.js";

const PAGE = 50;

/** The search and the list's length are in the address, so that Back returns to them. */
export async function runsView({ signal, setLocation }, query = "", length) {
  setLocation("Runs", "runs");
  let most = Number(length) || PAGE;
  const list = new Slot(h("div"));
  const field = h("input", { type: "search", "aria-label": "Search runs", placeholder: "Search runs", value: query });

  async function load() {
    const wanted = () => String(new URLSearchParams({ most, query: field.value }));
    const asked = wanted();
    const { tasks, total } = await fetchJson(`api/tasks?${asked}`, { signal });
    if (asked !== wanted()) return;
    const nothing = field.value ? empty("Nothing was found", "Try other words.") : empty("No runs yet", "Choose an agent, and run it.");
    list.draw([tasks, total, !field.value], () => [
      total > 0 ? [h("p.lead", `${count(total, "run")}, the latest first.`), runTable(tasks)] : nothing,
      tasks.length < total && h("button.more", { onclick: action(() => showMore(tasks.length)), "data-key": "more" }, "Show more"),
    ]);
  }

  function show(number) {
    most = number;
    history.replaceState(history.state, "", link("runs", field.value, most));
    return load();
  }

  async function showMore(shown) {
    await show(most + PAGE);
    [...list.element.querySelectorAll("tbody a")].slice(0, shown + 1).pop()?.focus();
  }

  field.addEventListener("input", () => show(PAGE).catch(() => {}));
  await load();
  keepFresh(signal, load);
  return h("div.sheet.wide", h("h1", "Runs"), h("div.search", field), list.element);
}

export function runTable(tasks) {
  const heads = [h("th", "Run"), h("th", "Status"), h("th", "Started")];
  const figures = [h("th.number.wide", "Steps"), h("th.number.wide", "Tokens"), h("th.number", "Cost")];
  return h("div.card", h("table.runs", h("thead", h("tr", heads, figures)), h("tbody", tasks.map(row))));
}

function row({ id, agent, title, status, created, usage }) {
  return h(
    "tr",
    h("td.what", h("a", { href: link("tasks", id), "data-key": id }, h("strong", agent), h("span", title))),
    h("td", pill(status)),
    h("td.when", when(created)),
    h("td.number.wide", String(usage.steps)),
    h("td.number.wide", tokens(usage).toLocaleString()),
    h("td.number", cost(usage) || "–"),
  );
}
