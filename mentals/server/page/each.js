// A flow's `each` is one row of the call tree, which opens to its items.

import { fill, h, icon } from "./dom.js";
import { count } from "./format.js";

export class EachRow {
  #mark = h("span.mark");
  #gist = h("span.gist");
  #list = h("ul");
  #items = new Map(); // the list of each item's calls, by its number
  #failed = new Set();
  #open = 0; // calls
  element = h("li.each", h("details", h("summary", this.#mark, h("span.name", "each"), this.#gist, icon("open")), this.#list));

  constructor(size) {
    this.size = size;
  }

  /** Counts a call of the item, and returns the list that it belongs in. */
  beginCall({ number, value }) {
    if (!this.#items.has(number)) {
      const calls = h("ul");
      this.#list.append(h("li.each-item", h("div.gist", h("small", `${number}.`), value), calls));
      this.#items.set(number, calls);
    }
    this.#open++;
    this.#draw(h("span.spinner"));
    return this.#items.get(number);
  }

  endCall({ number }, hasFailed) {
    if (hasFailed) this.#failed.add(number);
    this.#open--;
    const sign = this.#failed.size ? "cross" : "check";
    this.#draw(this.#open ? h("span.spinner") : icon(sign));
    this.#mark.className = `mark ${sign}`;
  }

  markStopped(sign) {
    if (this.#open) fill(this.#mark, icon(sign)).className = `mark ${sign}`;
  }

  #draw(sign) {
    const reached = this.#items.size < this.size ? `calls for ${this.#items.size.toLocaleString()} of ` : "";
    const failed = this.#failed.size ? `, ${this.#failed.size.toLocaleString()} failed` : "";
    fill(this.#mark, sign);
    fill(this.#gist, reached + count(this.size, "item") + failed);
  }
}
