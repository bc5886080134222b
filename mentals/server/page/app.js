// This module draws the frame, and shows the view that the address names.

import { agentView } from "./agent.js";
import { fetchJson, keepFresh } from "./api.js";
import { empty, fill, h, icon, iconButton, link } from "./dom.js";
import { memoryView } from "./memory.js";
import { runsView } from "./runs.js";
import { taskView } from "./task.js";
import { askOtherTabs, saveToken, token } from "./token.js";

const VIEWS = { agents: agentView, tasks: taskView, runs: runsView, memory: memoryView };
const main = h("main");
const menuButton = iconButton("menu", "Menu", () => openMenu(!isMenuOpen()));
const offline = h("div.offline-banner", { role: "status" }, "No connection to the server");
const scrollPositions = new Map(); // by the key of each entry in the history
const nav = h("nav", { "aria-label": "Main", onclick: (event) => event.target.closest("a") && openMenu(false) });
const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "page/icon.svg", alt: "" }), "mentals");
const isMenuOpen = () => document.body.classList.contains("menu-open");
let agents;
let navigation = new AbortController();

function openMenu(isOpen) {
  if (isOpen === isMenuOpen()) return;
  menuButton.ariaExpanded = document.body.classList.toggle("menu-open", isOpen);
  if (!isOpen) menuButton.focus();
}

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
  const bar = h("div.bar", menuButton, brand());
  fill(document.body, offline, h("div.frame", bar, nav, h("div.shade", { onclick: () => openMenu(false) }), main));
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
  if (!history.state) history.replaceState(Math.random(), "");
  const entry = history.state;
  try {
    if (!token()) await askOtherTabs();
    agents ??= await fetchJson("api/agents");
    if (!main.isConnected) drawFrame();
    const [view, ...parts] = location.hash.split("/").slice(1).map(decodeURIComponent);
    const shown = await (Object.hasOwn(VIEWS, view) ? VIEWS[view] : agentView)({ agents, signal, setLocation }, ...parts);
    if (signal.aborted) return;
    fill(main, shown).scrollTo(0, scrollPositions.get(entry) ?? 0);
    main.querySelector("[autofocus]:not([hidden] *)")?.focus({ preventScroll: true });
    main.addEventListener("scroll", () => scrollPositions.set(entry, main.scrollTop), { signal });
  } catch (error) {
    if (signal.aborted || error.status === 401) return;
    fill(main.isConnected ? main : document.body, empty("That did not work", error.message));
    if (document.body.classList.contains("offline")) keepFresh(signal, () => fetchJson("api/agents").then(show));
  }
}

function askForToken() {
  const wasAsked = document.querySelector(".lock");
  const field = h("input", { type: "password", "aria-label": "Token", placeholder: "Link or token", required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    saveToken(field.value);
    show();
  };
  const text = "Paste the link that the server printed when it started. If that has no token in it, enter the value of MENTALS_TOKEN.";
  const remark = wasAsked && h("p.bad", { role: "alert" }, "That is not the token.");
  navigation.abort();
  agents = undefined;
  fill(document.body, h("form.lock.card", { onsubmit }, brand(), h("p", text), field, remark, h("button.primary", "Open")));
  field.focus();
}

addEventListener("hashchange", show);
addEventListener("keydown", (event) => event.key === "Escape" && openMenu(false));
addEventListener("locked", askForToken);
show();
