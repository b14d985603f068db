// What the page knows, and its calls to the server.

const headers = { "X-Playground-Token": document.querySelector("meta[name=token]").content };
let watching = new AbortController();

export const store = {
  scene: null,
  user: sessionStorage.getItem("user") ?? "",
  attached: { channel: [], thread: [] },
  read: {},
  notice: "",
  offline: "",
  draw: () => {},
};

export const person = (id) => store.scene.users.find((user) => user.id === id);

// The address is #home, #mailbox, #CHANNEL or #CHANNEL/THREAD.
export function place() {
  const [name, ts] = location.hash.slice(1).split("/");
  if (name === "home" || name === "mailbox") return { name };
  const { channels } = store.scene;
  const channel =
    channels.find(({ id }) => id === name) ?? channels.find(({ direct }) => direct === name.startsWith("D"));
  return { name: channel.id, channel, root: channel.messages.find((message) => message.ts === ts) };
}

export function go(hash) {
  history.pushState(null, "", `#${hash}`);
  store.draw();
}

export function become(user) {
  store.user = user;
  sessionStorage.setItem("user", user);
  watching.abort();
  if (place().name === "home") post("home");
}

export async function watch(onFirstScene) {
  for (;;) {
    watching = new AbortController();
    try {
      const version = store.scene?.me === store.user && !store.offline ? store.scene.version : "";
      const query = new URLSearchParams({ user: store.user, version });
      const response = await fetch(`/api/scene?${query}`, { headers, signal: watching.signal });
      if (response.ok) {
        const isFirst = !store.scene;
        store.scene = await response.json();
        store.user = store.scene.me;
        if (isFirst) onFirstScene();
      }
      store.offline = response.ok ? "" : await response.text();
    } catch (error) {
      if (error.name === "AbortError") continue;
      store.offline = "The playground has stopped. Start it again in your terminal.";
    }
    if (store.scene) store.draw();
    await new Promise((resume) => setTimeout(resume, store.offline ? 2000 : 50));
  }
}

// Resolves to the server's answer, or shows why there is none and resolves to null.
export async function post(deed, body = {}) {
  let answer = null;
  try {
    const content = body instanceof FormData ? body : JSON.stringify({ user: store.user, ...body });
    const response = await fetch(`/api/${deed}`, { method: "POST", headers, body: content });
    if (response.ok) answer = await response.json();
    store.notice = response.ok ? "" : await response.text();
  } catch {
    store.notice = "That did not reach the playground. Is it still running?";
  }
  store.draw();
  return answer;
}
