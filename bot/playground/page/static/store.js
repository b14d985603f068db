// What the page knows, and its calls to the server.

import { recall, remember } from "./memory.js";

const headers = { "X-Playground-Token": document.querySelector("meta[name=token]").content };
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
let watching = new AbortController();

export const store = {
  scene: null,
  user: sessionStorage.getItem("user") ?? "",
  viewing: null, // The last channel that was open, which the agent view tells the bot of.
  notice: "",
  offline: "",
  draw: () => {},
};

export function change(values) {
  Object.assign(store, values);
  store.draw();
}

export const person = (id) => store.scene.users.find((user) => user.id === id);
export const titleOf = (channel) => (channel.direct ? channel.name : `#${channel.name}`);

// The address is #home, #mailbox, #CHANNEL, #CHANNEL/THREAD or #CHANNEL/THREAD/MESSAGE.
export function place() {
  const [name, ts, target] = location.hash.slice(1).split("/");
  const { channels } = store.scene;
  const channel = channels.find(({ id, direct }) => !name || id === name || (direct && name.startsWith("D")));
  return { name: channel?.id ?? name, channel, root: channel?.messages.find((item) => item.ts === ts), target };
}

export function go(hash) {
  history.pushState(null, "", `#${hash}`);
  store.draw();
}

export function become(user) {
  store.user = user;
  sessionStorage.setItem("user", user);
  watching.abort();
}

// `list` names a list of messages or mails, which is in order of time.
export const unread = (list, items) => items.filter(({ ts }) => +ts > (recall(`read/${store.scene.me}/${list}`) ?? 0));
export const markRead = (list, items) => items.length && remember(`read/${store.scene.me}/${list}`, +items.at(-1).ts);

// Given the version that the page has, the server waits until there is a newer one.
export async function refresh(version = "", signal = null) {
  const user = store.user;
  try {
    const response = await fetch(`/api/scene?${new URLSearchParams({ user, version, zone })}`, { headers, signal });
    store.offline = response.ok ? "" : await response.text();
    const scene = response.ok && (await response.json());
    const isOutdated = user !== store.user || scene.version < store.scene?.version;
    if (scene && !isOutdated) Object.assign(store, { scene, user: scene.me });
  } catch (error) {
    if (error.name === "AbortError") return;
    store.offline = "The playground has stopped. Start it again in your terminal.";
  }
  if (store.scene) store.draw();
}

export async function watch() {
  for (;;) {
    watching = new AbortController();
    await refresh(store.scene?.me === store.user && !store.offline ? store.scene.version : "", watching.signal);
    await new Promise((resume) => setTimeout(resume, store.offline ? 2000 : 50));
  }
}

// Resolves to the server's answer, or shows why there is none and resolves to null.
export async function post(act, body = {}) {
  try {
    const content = body instanceof FormData ? body : JSON.stringify({ user: store.user, ...body });
    const response = await fetch(`/api/${act}`, { method: "POST", headers, body: content });
    change({ notice: response.ok ? "" : await response.text() });
    return response.ok ? await response.json() : null;
  } catch {
    change({ notice: "That did not reach the playground. Is it still running?" });
    return null;
  }
}
