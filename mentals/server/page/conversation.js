// This module draws a task's steps as a conversation.

import { action, h, icon } from "./dom.js";
import { count, hit, prose, statusName } from "./format.js";

export const agentMessage = (text) => h("div.said", prose(text));

/** `answer(text)` answers the open question, and `inspect(run)` shows a run's calls. */
export function conversation(task, { answer, inspect }) {
  const hasSeveral = task.status !== "running" && task.steps.some((step) => step.run !== task.steps[0].run);
  return task.steps.map((step, at) => {
    const { ending } = step;
    const isLast = at === task.steps.length - 1;
    const given = step.input ? h("div.yours", step.input) : h("div.turn", step.kind === "resume" ? "Resumed" : "Started");
    if (!ending) return given;
    const { messages = [], output, question, error, memories = [], warnings = [] } = ending;
    const endsRun = task.steps[at + 1]?.run !== step.run;
    return [
      given,
      messages.map(agentMessage),
      output && output.trim() !== messages.at(-1)?.trim() && agentMessage(output),
      question && (question.kind === "approval" ? approval(question, isLast && answer) : questionMessage(question)),
      error && h("div.trouble", { "data-status": ending.status }, h("strong", statusName(ending.status)), h("p", error)),
      endsRun && warnings.map(warningBox),
      endsRun && memories.length > 0 && recalledItems(memories),
      endsRun && hasSeveral && h("button.link", { onclick: () => inspect(step.run) }, "Show calls"),
    ];
  });
}

const questionMessage = (question) => h("div.said.question", prose(question.text));

const warningBox = (text) => h("div.trouble", { "data-status": "warning" }, h("strong", "Warning"), h("p", text));

const recalledItems = (memories) =>
  h("details.used", h("summary", icon("memory"), `Recalled ${count(memories.length, "item")} from memory`), memories.map(hit));

function approval(question, answer) {
  const { callee, preview = "", text } = question; // an earlier release stored only the text
  const title = callee ? `The agent wants to call ${callee}:` : "The agent asks for approval:";
  const lines = (callee ? preview : text).split("\n");
  const isDiff = lines[0]?.startsWith("--- ");
  const shown = lines.map((line, at) => h("span", { "data-sign": isDiff && at > 1 && line[0] }, `${visible(line)}\n`));
  const button = (kind, label, word) => h(kind, { onclick: action(() => answer(word)) }, label);
  return h(
    "section.card.approval",
    h("header", title),
    h("pre", shown),
    answer && h("footer", button("button", "Refuse", "no"), button("button.primary", "Allow", "yes")),
  );
}

/** A character that hides or reorders text must not disguise what is approved. */
const visible = (line) => line.replace(/(?!\t)[\p{Cc}\p{Cf}]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`);
