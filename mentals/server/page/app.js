// This module draws the frame, and shows the view that the address names.

import { agentView } from "./agent.js";
import { fetchJson, saveToken } from "./api.js";
import { empty, fill, h, icon, iconButton, link } from "./dom.js";
import { memoryView } from "./memory.js";
import { runsView } from "./runs.js";
import { taskView } from "./task.js";

const VIEWS = { agents: agentView, tasks: taskView, runs: runsView, memory: memoryView };
const main = h("main");
const nav = h("nav", { "aria-label": "Main", onclick: (event) => event.target.closest("a") && openMenu(false) });
const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "page/icon.svg", alt: "" }), "mentals");
const openMenu = (isOpen) => document.body.classList.toggle("menu-open", isOpen);
let agents;
let navigation = new AbortController();

function drawFrame() {
  const item = (name, text, ...parts) => h("a.item", { href: link(...parts) }, icon(name), h("span", text));
  fill(
    nav,
    brand(),
    item("runs", "Runs", "runs"),
    item("memory", "Memory", "memory"),
    h("h2", "Agents"),
    h("div.agents", agents.map(({ name }) => item("agent", name, "agents", name))),
  );
  const bar = h("div.bar", iconButton("menu", "Menu", () => openMenu()), brand());
  fill(document.body, h("div.frame", bar, nav, h("div.shade", { onclick: () => openMenu(false) }), main));
}

/** Marks the view's place in the menu, and names the tab. */
function setLocation(title, ...parts) {
  document.title = `${title} · mentals`;
  for (const item of nav.querySelectorAll(".item")) {
    item.ariaCurrent = item.getAttribute("href") === link(...parts) ? "page" : null;
  }
}

async function show() {
  if (location.hash.startsWith("#token=")) {
    saveToken(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  navigation.abort();
  const { signal } = (navigation = new AbortController());
  try {
    agents ??= await fetchJson("api/agents");
    if (!main.isConnected) drawFrame();
    const [view, ...parts] = location.hash.split("/").slice(1).map(decodeURIComponent);
    const shown = await (Object.hasOwn(VIEWS, view) ? VIEWS[view] : agentView)({ agents, signal, setLocation }, ...parts);
    if (!signal.aborted) fill(main, shown).querySelector("[autofocus]")?.focus();
  } catch (error) {
    if (signal.aborted || error.status === 401) return;
    fill(main.isConnected ? main : document.body, empty("That did not work", error.message));
  }
}

function askForToken() {
  const wasAsked = document.querySelector(".lock");
  const field = h("input", { type: "password", "aria-label": "Token", placeholder: "Token", required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    saveToken(field.value);
    show();
  };
  const text = "Open the link that the server printed when it started, or enter its token.";
  const remark = wasAsked && h("p.bad", { role: "alert" }, "That is not the token.");
  navigation.abort();
  agents = undefined;
  fill(document.body, h("form.lock.card", { onsubmit }, brand(), h("p", text), field, remark, h("button.primary", "Open")));
  field.focus();
}

addEventListener("hashchange", show);
addEventListener("locked", askForToken);
show();
