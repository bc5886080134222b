// This view fills and searches the collections of the long-term memory.

import { fetchJson, request } from "./api.js";
import { Slot, action, empty, fill, h, icon, iconButton, link } from "./dom.js";
import { baseName, count, hit } from "./format.js";
import { addToMemory, uploadRows } from "./uploads.js";

const route = (name, query) => `api/memory${name}?${new URLSearchParams(query)}`;

export async function memoryView({ signal, setLocation }, chosen) {
  setLocation("Memory", "memory");
  const [tabs, search, contents] = [0, 1, 2].map(() => new Slot(h("div")));

  async function load() {
    const collections = await fetchJson("api/memory", { signal });
    const collection = (chosen ??= collections[0]?.name);
    const exists = collections.some(({ name }) => name === collection);
    const files = exists ? await fetchJson(route("/files", { collection }), { signal }) : [];
    const tab = ({ name, items }) =>
      h("a", { href: link("memory", name), "aria-current": name === collection && "page" }, name, h("small", String(items)));
    tabs.draw([collections, collection], () => collections.length > 0 && h("div.tabs", collections.map(tab)));
    search.draw([exists, collection], () => exists && searchForm(collection, signal));
    contents.draw([exists, collection, files], () => [
      files.length > 0 && [h("h2", "Files"), h("div.card.rows", files.map((file) => fileRow(collection, file, load)))],
      exists && h("button.more.bad", { onclick: action(() => remove(collection)) }, icon("trash"), "Delete this collection"),
    ]);
  }

  function choose(collection) {
    chosen = collection;
    history.replaceState(history.state, "", collection ? link("memory", collection) : link("memory"));
  }

  async function remove(collection) {
    if (!confirm(`Delete ${collection}, with all that it holds?`)) return;
    await request(route("", { collection }), { method: "DELETE" });
    choose(undefined);
    await load();
  }

  await load();
  addEventListener("uploaded", () => load().catch(() => {}), { signal });
  return h(
    "div.sheet",
    h("h1", "Memory"),
    h("p.lead", "An agent with ", h("code", "## memory: NAME"), " recalls from that collection."),
    tabs.element,
    search.element,
    h("h2", "Add files"),
    uploadForm(chosen ?? "", choose),
    contents.element,
  );
}

function searchForm(collection, signal) {
  const field = h("input", { type: "search", "aria-label": "Search", placeholder: `Search ${collection}`, required: true });
  const found = h("div.hits");
  const onsubmit = action(async () => {
    const hits = await fetchJson(route("/search", { collection, query: field.value }), { signal });
    fill(found, hits.length ? hits.map(hit) : empty("Nothing was found", "Try other words."));
  });
  return [h("form.search", { onsubmit }, field, h("button.primary", icon("search"), "Search")), found];
}

function uploadForm(chosen, choose) {
  const name = h("input", { value: chosen, placeholder: "handbook", required: true });
  const onchange = action(() => {
    const [collection, files] = [name.value.trim(), [...picker.files]];
    picker.value = "";
    if (!collection) throw new Error("Name a collection first, and then choose the files again.");
    choose(collection);
    for (const file of files) addToMemory(collection, file);
  });
  const picker = h("input", { type: "file", multiple: true, "aria-label": "Files to add", onchange });
  const zone = h("div.drop", icon("upload"), "Drop text, PDF, Office or HTML files here, or choose files", picker);
  return h("div.uploader", h("label", "Collection", name), zone, uploadRows);
}

function fileRow(collection, { path, items }, load) {
  const forget = action(async () => {
    if (!confirm(`Forget ${baseName(path)}?`)) return;
    await request(route("/files", { collection, path }), { method: "DELETE" });
    await load();
  });
  const name = h("span.name", { title: path }, baseName(path));
  return h("div.row", icon("file"), name, h("small", count(items, "item")), iconButton("trash", "Forget", forget));
}
