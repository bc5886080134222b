// Files for the memory wait in one queue, which outlives the view that shows it.

import { fetchJson } from "./api.js";
import { h, icon, iconButton, toast } from "./dom.js";
import { count } from "./format.js";

export const uploadRows = h("div.card.rows.uploads", { role: "status" });
let queue = Promise.resolve();

export function addToMemory(collection, file) {
  const state = h("div.state");
  const dismiss = iconButton("cross", `Dismiss ${file.name}`, () => row.remove());
  const row = uploadRows.appendChild(h("div.row", icon("file"), h("span.name", file.name), state, dismiss));
  const button = (text, ifTaken) => h("button", { onclick: () => enqueue(ifTaken) }, text);

  function enqueue(ifTaken) {
    state.replaceChildren("Waiting…");
    dismiss.hidden = true;
    queue = queue.then(() => send(ifTaken));
  }

  async function send(ifTaken) {
    state.replaceChildren("Adding…");
    const query = new URLSearchParams({ collection, name: file.name, if_taken: ifTaken });
    try {
      const { name, items, warnings } = await fetchJson(`api/memory/files?${query}`, { file });
      const added = `Added ${count(items, "item")} to ${collection}${name === file.name ? "" : `, as ${name}`}`;
      state.replaceChildren([added, ...warnings].join("\n"));
      dispatchEvent(new Event("uploaded"));
    } catch (error) {
      let choices = error.status < 500 ? [] : [button("Try again", ifTaken)];
      if (error.status === 409) choices = [button("Replace it", "replace"), button("Keep both", "rename")];
      state.replaceChildren(h("span.bad", { role: "alert" }, error.message), ...choices);
      if (!row.isConnected) toast(`${file.name} was not added to the memory: ${error.message}`);
    }
    dismiss.hidden = false;
  }

  enqueue("refuse");
}

addEventListener("beforeunload", (event) => uploadRows.querySelector("[hidden]") && event.preventDefault());
