// This view shows a task's conversation, beside its call tree and its files.

import { TASKS, fetchJson, batches, download, request } from "./api.js";
import { composer, takeStep } from "./composer.js";
import { conversation, agentMessage } from "./conversation.js";
import { action, fill, h, icon, iconButton, link } from "./dom.js";
import { baseName, pill, size, spent } from "./format.js";
import { Tree } from "./tree.js";

const RETRY_MILLISECONDS = 1000;

export async function taskView({ signal, setLocation }, id) {
  const view = new TaskView(encodeURIComponent(id), signal);
  await view.load();
  setLocation(view.task.agent, "agents", view.task.agent);
  view.watch();
  return view.element;
}

class TaskView {
  #head = h("header.head");
  #messages = h("div.talk", { role: "log" });
  #foot = h("div.foot");
  #calls = h("div.calls");
  #files = h("div");
  #watching = new AbortController();
  #composerPurpose;
  element = h(
    "div.task",
    this.#head,
    h("div.conversation", this.#messages, this.#foot),
    h("aside", h("h2", "Calls"), this.#calls, this.#files),
  );

  constructor(id, signal) {
    Object.assign(this, { id, signal, path: `api/tasks/${id}` });
  }

  async load() {
    const task = (this.task = await fetchJson(this.path, { signal: this.signal }));
    const question = task.steps.at(-1)?.ending?.question;
    const answer = (input, files) => this.#step({ kind: "answer", input, question: question.number }, files);
    const working = task.status === "running" && h("div.working", h("span.spinner"), "Working");
    this.#drawHead();
    fill(this.#messages, conversation(task, { answer, inspect: (run) => this.watch(run) }), working);
    this.#drawComposer(question, answer);
    this.#drawFiles();
    requestAnimationFrame(() => this.#messages.scrollTo(0, this.#messages.scrollHeight));
  }

  /** Draws a run's tree. A live run is followed to its end, across a restart too. */
  async watch(run = this.task.steps.at(-1)?.run) {
    this.#watching.abort();
    const signal = AbortSignal.any([this.signal, (this.#watching = new AbortController()).signal]);
    if (!run) return fill(this.#calls, h("p.remark", "Nothing has run yet."));
    const tree = new Tree();
    const steps = this.task.steps.filter((step) => step.run === run);
    const isLive = !steps.at(-1).ending;
    let shown = steps.flatMap((step) => step.ending?.messages ?? []).length;
    try {
      for await (const events of batches(`${this.path}/runs/${run}`, signal)) {
        if (!tree.element.parentNode) fill(this.#calls, tree.element);
        for (const event of events) {
          tree.addEvent(event);
          if (isLive && event.type === "message" && shown-- <= 0) this.#say(event.text);
        }
      }
    } catch (error) {
      if (!signal.aborted && !tree.element.parentNode) fill(this.#calls, h("p.remark", error.message));
    }
    tree.markStopped();
    const isFollowing = () => !signal.aborted && this.task.status === "running";
    while (isFollowing()) {
      const failure = await this.load().catch((error) => error);
      if (failure?.status === 404) return location.assign(link("runs")); // it has been deleted
      if (isFollowing()) await new Promise((wake) => setTimeout(wake, RETRY_MILLISECONDS));
      if (isFollowing() && !failure) return this.watch();
    }
  }

  #say(text) {
    const talk = this.#messages;
    const wasAtEnd = talk.scrollHeight - talk.scrollTop - talk.clientHeight < 80;
    talk.lastChild.before(agentMessage(text));
    if (wasAtEnd) talk.scrollTo(0, talk.scrollHeight);
  }

  async #step(step, files) {
    await takeStep(this.id, step, files);
    await this.load();
    this.watch();
  }

  #drawHead() {
    const { agent, status, usage } = this.task;
    const button = (sign, text, work) => h("button", { onclick: action(work) }, icon(sign), text);
    const remove = action(async () => {
      if (!confirm("Delete this run, with its files and its journal?")) return;
      await request(this.path, { method: "DELETE" });
      location.hash = link("runs");
    });
    const isStopped = !["ok", "failed", "created", "running", "waiting"].includes(status);
    fill(
      this.#head,
      h("div.title", h("h1", agent), pill(status), status !== "running" && h("span.spent", spent(usage))),
      status === "running" && button("stop", "Stop", () => request(`${this.path}/stop`, { method: "POST" })),
      isStopped && button("play", "Resume", () => this.#step({ kind: "resume" })),
      h("a.button", { href: link("agents", agent) }, icon("plus"), "New"),
      status !== "running" && iconButton("trash", "Delete", remove),
    );
  }

  /** A box is replaced only when its purpose changes, so that what is being typed stays. */
  #drawComposer(question, answer) {
    const purpose = question ? question.text + question.number : "message";
    if (purpose !== this.#composerPurpose) {
      const refuse = (reason, files) => answer(`no, ${reason}`, files);
      const say = (input, files) => this.#step({ kind: "start", input }, files);
      let box = { label: "Write a message", button: "Send", send: say };
      if (question) box = { label: "Your answer", button: "Answer", send: answer, isOptional: true };
      if (question?.kind === "approval") box = { label: "Or refuse, and say why", button: "Send", send: refuse };
      fill(this.#foot, composer(box)).querySelector("textarea").focus({ preventScroll: true });
      this.#composerPurpose = purpose;
    }
    this.#foot.querySelector(".primary").disabled = this.task.status === "running";
  }

  #drawFiles() {
    const { files, variables } = this.task;
    const row = (file) => {
      const onclick = action(() => download(`${TASKS}/${this.id}/artifacts/${file.id}`, baseName(file.path)));
      return h("button.row", { onclick }, icon("file"), h("span.name", file.path), h("small", size(file.size)));
    };
    const pairs = Object.entries(variables).map(([name, value]) => [h("dt", name), h("dd", value)]);
    fill(
      this.#files,
      files.length > 0 && [h("h2", "Files"), files.map(row)],
      pairs.length > 0 && [h("h2", "Variables"), h("dl", pairs)],
    );
  }
}
