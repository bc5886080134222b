// A tab keeps the server's token until it is closed, and passes it to the page's other tabs.

const KEY = "mentals token";
const ASKING_MILLISECONDS = 300;
const tabs = new BroadcastChannel(KEY);

export const token = () => (sessionStorage.getItem(KEY) ?? "").replace(/[^!-~]/g, "");

/** Takes the token by itself, or the whole link that holds it. */
export const saveToken = (text) => sessionStorage.setItem(KEY, text.trim().split("#token=").pop());

export const askOtherTabs = () =>
  new Promise((resolve) => {
    const listening = new AbortController();
    const finish = () => resolve(listening.abort());
    tabs.addEventListener("message", ({ data }) => data.token && finish(saveToken(data.token)), listening);
    tabs.postMessage({ isAsking: true });
    setTimeout(finish, ASKING_MILLISECONDS);
  });

tabs.addEventListener("message", ({ data }) => data.isAsking && token() && tabs.postMessage({ token: token() }));
