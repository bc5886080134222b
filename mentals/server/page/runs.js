// This view lists past runs, with what they cost.

import { fetchJson } from "./api.js";
import { action, empty, fill, h, link } from "./dom.js";
import { cost, count, pill, tokens, when } from "./format.js";

export async function runsView({ signal, setLocation }) {
  setLocation("Runs", "runs");
  const sheet = h("div.sheet.wide");
  const known = new Map(); // by id, since a new run shifts the pages
  let skip = 0;
  async function more() {
    const { tasks, total } = await fetchJson(`api/tasks?skip=${skip}`, { signal });
    skip += tasks.length;
    for (const task of tasks) known.set(task.id, task);
    fill(
      sheet,
      h("h1", "Runs"),
      total > 0 && [h("p.lead", `${count(total, "run")}, the latest first.`), runTable([...known.values()])],
      total === 0 && empty("No runs yet", "Choose an agent, and run it."),
      skip < total && h("button.more", { onclick: action(more) }, "Show more"),
    );
  }
  await more();
  return sheet;
}

export function runTable(tasks) {
  const heads = [h("th", "Run"), h("th", "Status"), h("th.wide", "Started")];
  const figures = [h("th.number.wide", "Steps"), h("th.number.wide", "Tokens"), h("th.number", "Cost")];
  return h("div.card", h("table", h("thead", h("tr", heads, figures)), h("tbody", tasks.map(row))));
}

function row({ id, agent, title, status, created, usage }) {
  return h(
    "tr",
    h("td.what", h("a", { href: link("tasks", id) }, h("strong", agent), h("span", title))),
    h("td", pill(status)),
    h("td.wide", when(created)),
    h("td.number.wide", String(usage.steps)),
    h("td.number.wide", tokens(usage).toLocaleString()),
    h("td.number", cost(usage) || "–"),
  );
}
