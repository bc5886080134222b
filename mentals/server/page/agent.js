// This view starts a run of an agent, and shows its source and its graph.

import { TASKS, fetchJson, keepFresh, request } from "./api.js";
import { Composer, takeStep } from "./composer.js";
import { Slot, h, link } from "./dom.js";
import { saveText, withDraft } from "./drafts.js";
import { graph } from "./graph.js";
import { markdown } from "./markdown.js";
import { runTable } from "./runs.js";

const TABS = { run: "Run", source: "Source", graph: "Graph" };
const RECENT = 5;

export async function agentView({ agents, signal, setLocation }, name, tab = "run") {
  const agent = name ? agents.find((each) => each.name === name) : agents[0];
  if (!agent) throw new Error(`No agent “${name}” is served.`);
  setLocation(agent.name, "agents", agent.name);
  const details = tab !== "run" && (await fetchJson(`api/agents/${encodeURIComponent(agent.name)}`, { signal }));
  const tabs = Object.entries(TABS).map(([key, text]) =>
    h("a", { href: link("agents", agent.name, key), "aria-current": key === tab && "page" }, text),
  );
  const facts = [...agent.models, ...agent.abilities, ...(agent.sandbox ? ["sandboxed"] : [])];
  return h(
    tab === "source" && details.flows.length ? "div.sheet.wide" : "div.sheet",
    h("h1", agent.name),
    h("div.lead", markdown(agent.help)),
    h("div.chips", facts.map((fact) => h("span.chip", fact))),
    h("div.tabs", tabs),
    tab === "run" && [runForm(agent), await recent(agent, signal)],
    tab === "source" && [details.flows.map(flowBesideProse), details.files.map(source)],
    tab === "graph" && graph(details),
  );
}

function variableField({ type, enum: listed, default: preset }, required) {
  const choices = type === "boolean" ? ["false", "true"] : listed;
  if (choices) {
    const options = choices.map((value) => h("option", { value, selected: value === String(preset) }, value));
    return h("select", { required }, preset === undefined && h("option", { value: "" }), options);
  }
  const common = { placeholder: required ? "required" : preset, required };
  if (type === "string") return h("textarea", { ...common, rows: 1 });
  return h("input", { ...common, type: "number", step: type === "integer" ? 1 : "any" });
}

function runForm(agent) {
  const fields = Object.entries(agent.variables).map(([name, schema]) => [
    name,
    withDraft(`agent ${agent.name}/${name}`, variableField(schema, agent.required.includes(name))),
  ]);
  async function send(input, files) {
    const variables = Object.fromEntries(fields.filter(([, it]) => it.value).map(([name, it]) => [name, it.value]));
    const { task_id: id } = await fetchJson(TASKS, { json: { additional_input: { agent: agent.name, variables } } });
    try {
      await takeStep(id, { kind: "start", input }, files);
    } catch (error) {
      if (error.status) await request(`api/tasks/${id}`, { method: "DELETE" }); // it was refused, and so is empty
      throw error;
    }
    for (const [name] of fields) saveText(`agent ${agent.name}/${name}`, "");
    location.hash = link("tasks", id);
  }
  const composer = new Composer({
    draft: `agent ${agent.name}`,
    label: agent.input ? `Input: ${agent.input}` : agent.takes_input ? "Write a message" : "Input (optional)",
    button: "Run",
    isOptional: !agent.input,
    above: fields.length > 0 && h("div.variables", fields.map(([name, field]) => h("label", name, field))),
    send,
  });
  composer.field.autofocus = true;
  return composer.element;
}

async function recent(agent, signal) {
  const list = new Slot(h("div"));
  async function load() {
    const { tasks } = await fetchJson(`api/tasks?${new URLSearchParams({ agent: agent.name, most: RECENT })}`, { signal });
    list.draw(tasks, () => tasks.length > 0 && [h("h2", "Recent runs"), runTable(tasks)]);
  }
  await load();
  keepFresh(signal, load);
  return list.element;
}

function flowBesideProse({ name, is_compiled: isCompiled, prose, code }) {
  const header = h("header", name, h("span.chip", isCompiled ? "compiled" : "flow"));
  return h("section.card.flow", header, markdown(prose), markdown([code]));
}

function source({ name, text }) {
  let isFenced = false;
  const lines = text.trimEnd().split("\n").map((line) => {
    const isFence = line.startsWith("```");
    isFenced = isFenced !== isFence;
    if (isFence || line.startsWith("#!")) return h("li.faint", line);
    if (isFenced) return h("li", line);
    if (/^##? /.test(line)) return h(line[1] === "#" ? "li.directive" : "li.heading", line);
    return h("li", line.split(/(\{\{[^{}]*\}\})/).map((piece, at) => (at % 2 ? h("mark", piece) : piece)));
  });
  return h("section.card.source", h("header", name), h("ol", lines));
}
