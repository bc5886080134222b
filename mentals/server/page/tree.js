// This module builds a run's call tree from its events.

import { fill, h, icon } from "./dom.js";
import { EachRow } from "./each.js";
import { count } from "./format.js";

export class Tree {
  element = h("ul.tree");
  #calls = new Map(); // by path
  #items = new Map(); // of the `each` that a call is made for, by the call's path
  #eachRows = new Map();
  #progress = h("li.remark");

  addEvent(event) {
    const { path } = event;
    switch (event.type) {
      case "entered":
        return this.#add(path, "instruction", event.instruction + (event.compiled ? " (compiled)" : ""), event.input ? { input: event.input } : {});
      case "called":
        return this.#add(path, "tool", event.name, event.arguments);
      case "returned":
        return this.#end(path, "check", "answer", event.answer);
      case "failed":
        return this.#end(path, "cross", "failure", event.reason);
      case "finished":
        return this.#end(path, event.failed ? "cross" : "check", "result", event.result);
      case "iterating":
        return this.#items.set(String(path), event.items);
      case "asking":
        return this.#add(path, "asking", "thinking…", {});
      case "replied":
        this.#stopThinking(path);
        if (event.reasoning) this.#remark(path, "thought", "thought", event.text);
        return;
      case "planned":
        this.#stopThinking(path);
        return this.#remark(path, "thought", event.script ? "plan" : "no plan", event.script || event.fault);
      case "refused":
        return this.#remark(path, "cross", "sent back", event.reason);
      case "recalled":
        return this.#remark(path, "memory", event.collection, `${count(event.memories.length, "item")} recalled`);
      case "notice":
        return this.element.append(h("li.remark", event.text));
      case "progress": {
        const share = event.fraction == null ? "" : ` ${Math.round(event.fraction * 100)}%`;
        return event.label ? this.element.append(fill(this.#progress, event.label + share)) : this.#progress.remove();
      }
    }
  }

  /** Marks the calls that were still open when the run ended with that status. */
  markStopped(status) {
    const sign = !status || ["waiting", "interrupted"].includes(status) ? "pause" : "cross";
    this.#progress.remove();
    for (const call of this.#calls.values()) {
      if (call.kind === "asking") call.element.remove();
      else if (!call.hasEnded) fill(call.mark, icon(sign)).classList.add(sign);
    }
    for (const row of this.#eachRows.values()) row.markStopped(sign);
  }

  #add(path, kind, name, fields) {
    const mark = h("span.mark", h("span.spinner"));
    const gist = h("span.gist", Object.values(fields).join(", "));
    const details = h("dl", Object.entries(fields).map(([key, text]) => [h("dt", key), h("dd", text)]));
    const children = h("ul");
    const element = h(`li.${kind}`, h("details", h("summary", mark, h("span.name", name), gist), details), children);
    const call = { kind, element, mark, gist, details, children, rows: [] };
    let list = this.#calls.get(String(path.slice(0, -1)))?.children ?? this.element;
    for (const item of (kind !== "aside" && this.#items.get(String(path))) || []) {
      const row = this.#eachRow(`${path.slice(0, -1)} ${item.each}`, item.size, list);
      list = row.beginCall(item);
      call.rows.push([row, item]);
    }
    list.append(element);
    if (kind !== "aside") this.#calls.set(String(path), call);
    return call;
  }

  #eachRow(key, size, list) {
    if (!this.#eachRows.has(key)) list.append(this.#eachRows.set(key, new EachRow(size)).get(key).element);
    return this.#eachRows.get(key);
  }

  #stopThinking(path) {
    this.#calls.get(String(path))?.element.remove();
    this.#calls.delete(String(path));
  }

  #remark(path, sign, name, text) {
    fill(this.#add(path, "aside", name, { [name]: text }).mark, icon(sign));
  }

  #end(path, sign, label, text) {
    const call = this.#calls.get(String(path));
    call.hasEnded = true;
    for (const [row, item] of call.rows) row.endCall(item, sign === "cross");
    fill(call.mark, icon(sign)).classList.add(sign);
    call.details.append(h("dt", label), h("dd", text));
    call.gist.textContent ||= text;
  }
}
