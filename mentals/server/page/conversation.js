// This module draws one step of a task, as a part of the conversation.

import { deliberateButton, h, icon } from "./dom.js";
import { count, hit, statusName } from "./format.js";
import { copyButton, markdown } from "./markdown.js";

const LIMITS = {
  max_steps: "model replies",
  max_tokens: "tokens",
  max_cost: "cost",
  max_depth: "nested instructions",
  timeout: "seconds",
  flow_calls: "a flow's calls",
  flow_seconds: "a flow's seconds",
  flow_megabytes: "a flow's megabytes",
};

export const agentMessage = ({ text, nodes }, isQuestion) =>
  h(isQuestion ? "div.said.question" : "div.said", markdown(nodes), copyButton("Copy message", text));

/** `answer(word)` decides an open approval, and `inspect()` shows the run's calls. Either may be missing. */
export function stepElement(step, { endsRun, answer, inspect }) {
  const { status, said, question, error, memories, warnings } = step.ending ?? {};
  const isEmpty = status === "ok" && !said.length;
  return h(
    "div.step",
    yourMessage(step),
    step.ending && [
      said.map((each, at) => agentMessage(each, question?.kind === "text" && at === said.length - 1)),
      isEmpty && h("p.remark", "The agent finished with an empty answer."),
      question?.kind === "approval" && approval(question, answer),
      error && trouble(step.ending),
      endsRun && warnings.map(warningBox),
      endsRun && memories.length > 0 && recalledItems(memories),
      inspect && h("button.link", { onclick: inspect }, "Show calls"),
    ],
  );
}

function yourMessage({ kind, input, attached }) {
  if (!input && !attached.length) return h("div.turn", { start: "Started", answer: "Answered", resume: "Resumed" }[kind]);
  const chips = attached.map((name) => h("span.chip", icon("file"), h("span", name)));
  return h("div.yours", input, chips.length > 0 && h("div.chips", chips));
}

function trouble({ status, error, hint, limit }) {
  const text = limit ? `The run reached the server's limit on ${LIMITS[limit.key]}, which is ${limit.value}.` : error;
  const advice = hint && h("details", h("summary", "For whoever runs the server"), hint);
  return h("div.trouble", { "data-status": status }, h("strong", statusName(status)), h("p", text), advice);
}

export const warningBox = (text) => h("div.trouble", { "data-status": "warning" }, h("strong", "Warning"), h("p", text));

function recalledItems(memories) {
  const ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
  const summary = h("summary", icon("memory"), `Recalled ${count(memories.length, "item")} from memory`, icon("open"));
  return h("details.used", { ontoggle }, summary, memories.map(hit));
}

function approval(question, answer) {
  const { callee, preview = "", text } = question; // an earlier release stored only the text
  const title = callee ? `The agent wants to call ${callee}:` : "The agent asks for approval:";
  const lines = (callee ? preview : text).split("\n");
  const isDiff = lines[0]?.startsWith("--- ");
  const shown = lines.map((line, at) => h("span", { "data-sign": isDiff && at > 1 && line[0] }, `${visible(line)}\n`));
  const buttons = answer && [
    deliberateButton("button", () => answer("no"), "Refuse"),
    deliberateButton("button.primary", () => answer("yes"), "Allow"),
  ];
  return h("section.card.approval", h("header", title), h("pre", shown), buttons && h("footer", buttons));
}

/** A character that hides or reorders text must not disguise what is approved. */
const visible = (line) => line.replace(/(?!\t)[\p{Cc}\p{Cf}]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`);
