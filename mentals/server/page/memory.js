// This view fills and searches the collections of the long-term memory.

import { fetchJson, request } from "./api.js";
import { action, empty, fill, h, icon, iconButton, link } from "./dom.js";
import { baseName, count, hit } from "./format.js";

const route = (name, query) => `api/memory/${name}?${new URLSearchParams(query)}`;

export async function memoryView({ signal, setLocation }, wanted) {
  setLocation("Memory", "memory");
  const sheet = h("div.sheet");
  async function draw(chosen) {
    const collections = await fetchJson("api/memory", { signal });
    const collection = chosen ?? collections[0]?.name ?? "";
    const exists = collections.some(({ name }) => name === collection);
    const files = exists ? await fetchJson(route("files", { collection }), { signal }) : [];
    const tab = ({ name, items }) =>
      h("a", { href: link("memory", name), "aria-current": name === collection && "page" }, name, h("small", String(items)));
    fill(
      sheet,
      h("h1", "Memory"),
      h("p.lead", "An agent with ", h("code", "## memory: NAME"), " recalls from that collection."),
      collections.length > 0 && h("div.tabs", collections.map(tab)),
      exists && searchForm(collection, signal),
      h("h2", "Add files"),
      uploadForm(collection, draw),
      files.length > 0 && [h("h2", "Files"), h("div.card.rows", files.map((file) => fileRow(collection, file, draw)))],
    );
  }
  await draw(wanted);
  return sheet;
}

function searchForm(collection, signal) {
  const field = h("input", { type: "search", "aria-label": "Search", placeholder: `Search ${collection}`, required: true });
  const found = h("div.hits");
  const onsubmit = action(async () => {
    const hits = await fetchJson(route("search", { collection, query: field.value }), { signal });
    fill(found, hits.length ? hits.map(hit) : empty("Nothing was found", "Try other words."));
  });
  return [h("form.search", { onsubmit }, field, h("button.primary", icon("search"), "Search")), found];
}

function uploadForm(chosen, draw) {
  const name = h("input", { value: chosen, placeholder: "handbook", required: true });
  const state = h("span", "Drop text, Markdown, PDF or JSON Lines here, or choose files");
  const onchange = action(async () => {
    const [collection, files, problems] = [name.value.trim(), [...picker.files], []];
    picker.value = "";
    if (!collection) throw new Error("Name a collection first.");
    for (const file of files) {
      fill(state, `Adding ${file.name}…`);
      await fetchJson(route("files", { collection }), { file }).then(
        ({ warnings }) => problems.push(...warnings),
        (error) => problems.push(error.message),
      );
    }
    if (zone.isConnected) history.replaceState(null, "", link("memory", collection));
    await draw(collection);
    if (problems.length) throw new Error(problems.join("\n"));
  });
  const picker = h("input", { type: "file", multiple: true, "aria-label": "Files to add", onchange });
  const zone = h("div.drop", icon("upload"), state, picker);
  return h("div.uploader", h("label", "Collection", name), zone);
}

function fileRow(collection, { path, items }, draw) {
  const forget = action(async () => {
    if (!confirm(`Forget ${baseName(path)}?`)) return;
    await request(route("files", { collection, path }), { method: "DELETE" });
    await draw(collection);
  });
  const name = h("span.name", { title: path }, baseName(path));
  return h("div.row", icon("file"), name, h("small", count(items, "item")), iconButton("trash", "Forget", forget));
}
