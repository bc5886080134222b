// What is typed or attached stays in the browser until it is sent, also across a reload.

const PREFIX = "mentals draft ";

/** Fills a field from its draft, and keeps the draft up to date. */
export function withDraft(key, field) {
  const saved = localStorage.getItem(PREFIX + key);
  if (saved !== null) field.value = saved;
  field.addEventListener("input", () => saveText(key, field.value));
  return field;
}

export function saveText(key, text) {
  try {
    if (text) localStorage.setItem(PREFIX + key, text);
    else localStorage.removeItem(PREFIX + key);
  } catch {
    // The storage is full. The field still holds the text.
  }
}

const settled = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));

const opening = indexedDB.open("mentals");
opening.onupgradeneeded = () => opening.result.createObjectStore("files");
const database = settled(opening);

/** A browser that refuses to store files must still be able to send them. */
const withFiles = (work) =>
  database.then((it) => settled(work(it.transaction("files", "readwrite").objectStore("files")))).catch(() => undefined);

export const savedFiles = async (key) => (await withFiles((store) => store.get(key))) ?? [];

export const saveFiles = (key, files) => withFiles((store) => (files.length ? store.put(files, key) : store.delete(key)));
