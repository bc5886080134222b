// This view shows a task's conversation, beside its call tree and its files.

import { TASKS, batches, download, fetchJson, keepFresh, request } from "./api.js";
import { Composer, takeStep } from "./composer.js";
import { agentMessage, stepElement, warningBox } from "./conversation.js";
import { Slot, action, deliberateButton, fill, h, icon, iconButton, link } from "./dom.js";
import { saveFiles, saveText } from "./drafts.js";
import { baseName, pill, size, spent } from "./format.js";
import { Tree } from "./tree.js";

const NEAR_END = 80; // pixels

export async function taskView({ signal, setLocation }, id) {
  const view = new TaskView(encodeURIComponent(id), signal);
  await view.load();
  setLocation(view.task.agent, "agents", view.task.agent);
  keepFresh(signal, () => view.load().catch((error) => error.status === 404 && location.assign(link("runs"))));
  return view.element;
}

class TaskView {
  #head = new Slot(h("header.head"));
  #files = new Slot(h("div"));
  #answerBox = new Slot(h("div"));
  #wayOn = new Slot(h("div.way-on"));
  #steps = []; // a slot for each
  #past = h("div");
  #live = h("div.step"); // the messages of the step that is running
  #talk = h("div.talk", { role: "log" }, this.#past, this.#live, this.#wayOn.element);
  #calls = h("div.calls");
  #watching = new AbortController();
  #watched; // the step whose run the tree shows, and its status
  #loads = 0;

  constructor(id, signal) {
    Object.assign(this, { id, signal, path: `api/tasks/${id}` });
    const send = (input, files) => this.#step(this.task, { kind: "start", input }, files);
    this.message = new Composer({ draft: `${id} message`, label: "Write a message", button: "Send", send });
    const foot = h("div.foot", { onsent: () => this.#drawBoxes() }, this.#answerBox.element, this.message.element);
    const tab = (pane, text) => h("button", { "data-pane": pane, onclick: () => this.#showPane(pane) }, text);
    this.element = h(
      "div.task",
      this.#head.element,
      h("div.panes", tab("conversation", "Conversation"), tab("calls", "Calls and files")),
      h("div.conversation", this.#talk, foot),
      h("aside", h("h2", "Calls"), this.#calls, this.#files.element),
    );
    this.#showPane("conversation");
    this.message.field.autofocus = true;
    new ResizeObserver(() => this.#keepAtEnd()).observe(this.#talk);
    this.#talk.addEventListener("scroll", ({ target }) => {
      this.isScrolledUp = target.scrollHeight - target.scrollTop - target.clientHeight > NEAR_END;
    });
  }

  async load() {
    const number = ++this.#loads;
    const [task] = await Promise.all([fetchJson(this.path, { signal: this.signal }), this.message.ready]);
    if (number < this.shownLoad) return; // a later answer has overtaken it
    Object.assign(this, { task, shownLoad: number });
    const last = task.steps.at(-1);
    const isNews = this.#watched !== `${last?.id} ${task.status}`;
    this.#drawHead();
    this.#drawSteps();
    this.#drawBoxes();
    this.#drawFiles();
    if (!isNews) return;
    this.#watched = `${last?.id} ${task.status}`;
    fill(this.#live);
    this.#keepAtEnd();
    this.#watch(last?.run);
  }

  /** Draws a run's tree. A live run is followed for as long as the server can be reached. */
  async #watch(run) {
    this.#watching.abort();
    const signal = AbortSignal.any([this.signal, (this.#watching = new AbortController()).signal]);
    if (!run) return fill(this.#calls, h("p.remark", "Nothing has run yet."));
    const tree = new Tree();
    const steps = this.task.steps.filter((step) => step.run === run);
    const { ending } = steps.at(-1);
    let shown = steps.reduce((sum, step) => sum + (step.ending?.messages ?? 0), 0);
    try {
      for await (const events of batches(`${this.path}/runs/${run}`, signal)) {
        if (!tree.element.parentNode) fill(this.#calls, tree.element);
        for (const event of events) {
          tree.addEvent(event);
          if (!ending && event.type === "message" && shown-- <= 0) this.#live.append(agentMessage(event));
        }
        if (!ending) this.#keepAtEnd();
      }
      tree.markStopped(ending?.status);
      if (!ending) await this.load();
    } catch (error) {
      if (!signal.aborted && !tree.element.parentNode) fill(this.#calls, h("p.remark", error.message));
    }
    if (!ending && !signal.aborted) this.#watched = undefined; // so that the next load takes it up again
  }

  #keepAtEnd() {
    if (!this.isScrolledUp) this.#talk.scrollTo(0, this.#talk.scrollHeight);
  }

  #showPane(name) {
    this.element.dataset.pane = name;
    for (const tab of this.element.querySelectorAll(".panes button")) tab.ariaPressed = tab.dataset.pane === name;
  }

  /** Takes a step, unless the task is no longer as it was `seen`. */
  async #step(seen, step, files) {
    try {
      await takeStep(this.id, { ...step, after: seen.steps.at(-1)?.id }, files);
      this.isScrolledUp = false;
    } finally {
      await this.load().catch(() => {});
    }
  }

  #drawHead() {
    const { agent, status, usage } = this.task;
    const remove = action(async () => {
      if (!confirm("Delete this run, with its files and its journal?")) return;
      await request(this.path, { method: "DELETE" });
      for (const draft of [`${this.id} message`, `${this.task.steps.at(-1)?.id} answer`]) {
        saveText(draft, "");
        saveFiles(draft, []);
      }
      location.hash = link("runs");
    });
    const stop = () => request(`${this.path}/stop`, { method: "POST" });
    this.#head.draw([status, usage], () => [
      h("div.title", h("h1", agent), pill(status), status !== "running" && h("span.spent", spent(usage))),
      // Nothing takes the place of Stop, so a second click on it hits nothing.
      status === "running" && h("button", { onclick: action(stop) }, icon("stop"), "Stop"),
      h("a.button", { href: link("agents", agent) }, icon("plus"), "New"),
      Object.assign(iconButton("trash", "Delete", remove), { disabled: status === "running" }),
    ]);
  }

  #drawSteps() {
    const { task } = this;
    const { steps, status, can_resume: canResume, agent_fault: fault } = task;
    const hasSeveral = status !== "running" && steps.some((step) => step.run !== steps[0].run);
    steps.forEach((step, at) => {
      const endsRun = steps[at + 1]?.run !== step.run;
      const answer = at === steps.length - 1 && !fault && ((input) => this.#step(task, { kind: "answer", input }));
      const inspect = endsRun && hasSeveral && (() => (this.#showPane("calls"), this.#watch(step.run)));
      this.#steps[at] ??= new Slot(this.#past.appendChild(h("div")));
      this.#steps[at].draw([step, endsRun, !answer, !inspect], () => stepElement(step, { endsRun, answer, inspect }));
    });
    const button = (kind, sign, text) => deliberateButton("button", () => this.#step(task, { kind }), icon(sign), text);
    this.#wayOn.draw([steps.length, status, canResume, fault], () => {
      if (fault) return warningBox(`This agent cannot run now: ${fault}`);
      if (status === "running") return h("div.working", h("span.spinner"), "Working");
      if (["ok", "created", "waiting"].includes(status)) return [];
      return [canResume && button("resume", "play", "Resume"), button("again", "again", "Run again")];
    });
  }

  /** A question gets a box of its own, so that a message which is being typed never becomes its answer. */
  #drawBoxes() {
    const { task, message } = this;
    const last = task.steps.at(-1);
    const question = !task.agent_fault && last?.ending?.question;
    const wasAnswering = this.#answerBox.element.contains(document.activeElement);
    const isNew = this.#answerBox.draw(question ? last.id : null, () => question && this.#answerComposer(task, question).element);
    message.button.disabled = Boolean(task.status === "running" || question || task.agent_fault);
    message.element.hidden = Boolean(question) && message.isEmpty;
    if (!isNew) return;
    if (question && message.isEmpty) this.#answerBox.element.querySelector("textarea").focus({ preventScroll: true });
    else if (!question && wasAnswering) message.field.focus({ preventScroll: true });
  }

  #answerComposer(task, question) {
    const answer = (input, files) => this.#step(task, { kind: "answer", input }, files);
    const draft = `${task.steps.at(-1).id} answer`;
    const box =
      question.kind === "approval"
        ? new Composer({ draft, label: "Or refuse, and say why", button: "Send", takesFiles: false, send: (why) => answer(`no, ${why}`) })
        : new Composer({ draft, label: "Your answer", button: "Answer", isOptional: true, send: answer });
    box.field.autofocus = true;
    return box;
  }

  #drawFiles() {
    const { files, variables } = this.task;
    const row = (file) => {
      const onclick = action(() => download(`${TASKS}/${this.id}/artifacts/${file.id}`, baseName(file.path)));
      return h("button.row", { onclick }, icon("file"), h("span.name", file.path), h("small", size(file.size)));
    };
    const pairs = Object.entries(variables).map(([name, value]) => [h("dt", name), h("dd", value)]);
    this.#files.draw(files, () => [
      files.length > 0 && [h("h2", "Files"), files.map(row)],
      pairs.length > 0 && [h("h2", "Variables"), h("dl", pairs)],
    ]);
  }
}
