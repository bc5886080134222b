// The composer is the box in which the user writes an input, an answer or a further message.

import { fetchJson, request } from "./api.js";
import { action, fill, h, icon, iconButton } from "./dom.js";
import { saveFiles, saveText, savedFiles, withDraft } from "./drafts.js";

export class Composer {
  files = [];
  #chips = h("div.chips");

  /** `send(text, files)` is awaited, and what it has sent leaves the box only if it succeeds. */
  constructor({ draft, label, button, send, above, isOptional, takesFiles = true }) {
    Object.assign(this, { draft, isOptional });
    this.field = withDraft(draft, h("textarea", { rows: 2, placeholder: label, "aria-label": label }));
    this.button = h("button.primary", icon(button === "Run" ? "play" : "send"), button);
    const onchange = () => {
      this.#setFiles([...this.files, ...picker.files]);
      picker.value = "";
    };
    const picker = h("input", { type: "file", multiple: true, hidden: true, onchange });
    const attach = takesFiles && [iconButton("attach", "Attach files", () => picker.click()), picker];
    const footer = h("footer", attach, this.#chips, this.button);
    this.element = h("form.composer", { onsubmit: action(() => this.#submit(send)) }, above, this.field, footer);
    this.field.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(hover: none)").matches) return;
      event.preventDefault();
      if (!event.repeat) this.button.click(); // which does nothing while it is disabled
    });
    this.#setFiles([], false);
    this.ready = savedFiles(draft).then((files) => takesFiles && this.#setFiles([...files, ...this.files], false));
  }

  get isEmpty() {
    return !this.field.value && !this.files.length;
  }

  async #submit(send) {
    const [text, files] = [this.field.value, this.files];
    this.element.ariaBusy = "true";
    await send(text, files).finally(() => (this.element.ariaBusy = null));
    if (this.field.value.startsWith(text)) this.field.value = this.field.value.slice(text.length); // more may have been typed
    saveText(this.draft, this.field.value);
    await this.#setFiles(this.files.filter((file) => !files.includes(file)));
    this.element.dispatchEvent(new Event("sent", { bubbles: true }));
  }

  #setFiles(files, isChange = true) {
    this.files = files;
    this.field.required = !this.isOptional && !files.length;
    const remove = (file) => {
      this.#setFiles(this.files.filter((each) => each !== file));
      this.field.focus();
    };
    const chip = (file) =>
      h("span.chip", icon("file"), h("span", file.name), iconButton("cross", `Remove ${file.name}`, () => remove(file)));
    fill(this.#chips, files.map(chip));
    return isChange && saveFiles(this.draft, files);
  }
}

export async function takeStep(task, step, files = []) {
  const attached = new Set();
  for (const file of files) {
    const { name } = await fetchJson(`api/tasks/${task}/files?${new URLSearchParams({ name: file.name })}`, { file }).catch((error) => {
      throw Object.assign(error, { message: `${file.name} was not attached: ${error.message}` });
    });
    attached.add(name);
  }
  await request(`api/tasks/${task}/steps`, { json: { ...step, attached: [...attached] } });
}
