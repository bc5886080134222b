// These functions call the server.

import { token } from "./token.js";

export const TASKS = "ap/v1/agent/tasks";
const REFRESH_MILLISECONDS = 2000;

export async function request(path, { method, json, file, signal } = {}) {
  let body = json && JSON.stringify(json);
  if (file) (body = new FormData()).append("file", file);
  const options = { method: method ?? (body ? "POST" : "GET"), headers: { Authorization: `Bearer ${token()}` } };
  const response = await fetch(path, { ...options, body, signal }).catch((error) => {
    if (signal?.aborted) throw error;
    if (!file) document.body.classList.add("offline"); // a file that has gone from the disk fails in the same way
    throw new Error(file ? "The file cannot be read, or the server cannot be reached." : "The server cannot be reached.");
  });
  document.body.classList.remove("offline");
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("locked"));
  const { message } = await response.json().catch(() => ({ message: response.statusText }));
  throw Object.assign(new Error(message), { status: response.status });
}

export const fetchJson = async (path, options) => (await request(path, options)).json();

/** Calls `load` at intervals while the tab is visible, until the view is left. */
export async function keepFresh(signal, load) {
  while (!signal.aborted) {
    await new Promise((wake) => setTimeout(wake, REFRESH_MILLISECONDS));
    if (!signal.aborted && !document.hidden) await load().catch(() => {}); // the frame shows a lost connection
  }
}

/** Yields the objects of a JSON Lines response, in the batches in which they arrive. */
export async function* batches(path, signal) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}

export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
