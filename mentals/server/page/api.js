// These functions call the server. The token comes in the link's fragment, and is kept for this tab alone.

const KEY = "mentals token";
export const TASKS = "ap/v1/agent/tasks";

export const saveToken = (token) => sessionStorage.setItem(KEY, token.trim());

export async function request(path, { method, json, file, signal } = {}) {
  const token = (sessionStorage.getItem(KEY) ?? "").replace(/[^!-~]/g, "");
  let body = json && JSON.stringify(json);
  if (file) (body = new FormData()).append("file", file);
  const options = { method: method ?? (body ? "POST" : "GET"), headers: { Authorization: `Bearer ${token}` } };
  const response = await fetch(path, { ...options, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("locked"));
  const { message } = await response.json().catch(() => ({ message: response.statusText }));
  throw Object.assign(new Error(message), { status: response.status });
}

export const fetchJson = async (path, options) => (await request(path, options)).json();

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
