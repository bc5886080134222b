// The composer is the box in which the user writes an input, an answer or a further message.

import { TASKS, request } from "./api.js";
import { action, fill, h, icon, iconButton } from "./dom.js";

/** `send(text, files)` is awaited, and the box is emptied only if it succeeds. */
export function composer({ label, button, send, above, isOptional }) {
  let files = [];
  const chips = h("div.chips");
  const field = h("textarea", { rows: 2, placeholder: label, "aria-label": label, autofocus: true, required: !isOptional });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => setFiles([...files, ...picker.files]) });

  function setFiles(chosen) {
    files = chosen;
    picker.value = "";
    const drop = (file) => iconButton("cross", `Remove ${file.name}`, () => setFiles(files.filter((each) => each !== file)));
    fill(chips, files.map((file) => h("span.chip", icon("file"), h("span", file.name), drop(file))));
  }

  const onsubmit = action(async () => {
    form.ariaBusy = "true";
    await send(field.value, files).finally(() => (form.ariaBusy = null));
    field.value = "";
    setFiles([]);
  });
  const attach = iconButton("attach", "Add files to the working folder", () => picker.click());
  const go = h("button.primary", icon(button === "Run" ? "play" : "send"), button);
  const form = h("form.composer", { onsubmit }, above, field, h("footer", attach, picker, chips, go));
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(hover: none)").matches) return;
    event.preventDefault();
    go.click(); // which does nothing while it is disabled
  });
  return form;
}

export async function takeStep(task, step, files = []) {
  for (const file of files) await request(`${TASKS}/${task}/artifacts`, { file });
  await request(`api/tasks/${task}/steps`, { json: step });
}
