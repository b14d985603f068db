// The page as a whole: drawn afresh from the store whenever anything changes.

import { prompts, status } from "./agent.js";
import { composer, focusComposer } from "./composer.js";
import { patch, reveal } from "./dom.js";
import { mail, message } from "./messages.js";
import { drawModal } from "./modal.js";
import { sidebar } from "./sidebar.js";
import { change, go, markRead, person, place, post, store, titleOf, unread, watch } from "./store.js";
import { tour } from "./tour.js";

let lastVisit = "";

function pane(title, subtitle, ...content) {
  return ["main", { key: "main", class: "pane" }, ["header", {}, ["h1", {}, title], ["p", {}, subtitle]], ...content];
}

const log = (key, ...items) => ["div", { key, class: "scroll", role: "log", tabindex: 0 }, ...items];
const empty = (text) => ["p", { key: "empty", class: "empty" }, text];

function main({ name, channel }) {
  const { home, mails, bot, me } = store.scene;
  const botName = person(bot).name;
  if (name === "home") {
    const view = home ? ["div", { class: "blocks sheet", "data-on": "home" }, ...home.body] : empty("Loading…");
    return pane("Home", `${botName}’s Home tab`, ["div", { key: "home", class: "scroll" }, view]);
  }
  if (name === "mailbox") {
    const items = mails.length ? mails.map(mail).reverse() : [empty("No mail yet. Approved emails arrive here.")];
    return pane("Mailbox", "Caught on this machine, never sent on", ["div", { key: "mail", class: "scroll" }, ...items]);
  }
  if (!channel) return pane("No access", "", empty(`${person(me).name} is not in this channel.`));
  const guided = store.scene.tour && channel === store.scene.channels[0];
  const items = channel.messages.filter(({ thread }) => !thread).map((m) => message(channel, m, { inThread: false }));
  const hint = channel.direct ? `Only you and ${botName} see this.` : `Mention @${botName} to put the team to work.`;
  return pane(
    titleOf(channel),
    channel.direct ? "Direct message" : channel.private ? "Private channel" : "A local stand-in for Slack",
    guided && tour(channel),
    log(channel.id, ...(items.length ? items : [empty(hint)])),
    prompts(channel),
    composer("channel", `Message ${titleOf(channel)}`),
  );
}

function closeThread() {
  go(place().channel.id);
  focusComposer();
}

function thread({ channel, root }) {
  const items = channel.messages.filter((item) => item === root || item.thread === root.ts);
  return [
    "section", { key: "thread", class: "pane thread", "aria-label": "Thread" },
    ["header", {},
      ["h2", {}, root.session?.title || "Thread"],
      ["p", {}, titleOf(channel)],
      ["button", { class: "close", "aria-label": "Close the thread", onclick: closeThread }, "×"],
    ],
    log(root.ts, ...items.map((item) => message(channel, item, { inThread: true }))),
    status(channel, root),
    composer("thread", "Reply"),
  ];
}

// A message that is only for you is often the reason why a click did nothing, so it must not be missed.
function pointToEphemerals() {
  const link = document.getElementById("ephemeral");
  link.hidden = true;
  for (const { id, messages } of store.scene.channels) {
    const latest = unread(`${id}/private`, messages.filter((item) => item.private)).at(-1);
    if (!latest) continue;
    if (reveal(`[data-on="${id}/${latest.ts}"]`)) markRead(`${id}/private`, [latest]);
    else Object.assign(link, { hidden: false, href: `#${id}/${latest.thread ?? ""}`, onclick: () => markRead(`${id}/private`, [latest]) });
  }
}

function arrive({ name, channel }) {
  if (channel && !channel.direct) store.viewing = name;
  if (name === "home") post("home");
  if (channel?.direct) post("messages");
}

function showPlace() {
  const { channel, target } = place();
  if (target) reveal(`.thread [data-on="${channel?.id}/${target}"]`);
  if (matchMedia("(pointer: fine)").matches) focusComposer(); // On a phone, the keyboard would cover the page.
}

store.draw = () => {
  const here = place();
  const logs = () => [...document.querySelectorAll("[role=log]")];
  const scrolledUp = logs().filter((list) => list.scrollHeight - list.scrollTop - list.clientHeight > 60);
  const notice = store.offline || store.notice;
  const focusedPane = document.activeElement.closest(".pane");
  patch(document.getElementById("app"), [
    sidebar(here),
    main(here),
    here.root && thread(here),
    notice && ["button", { key: "notice", class: "notice", role: "alert", onclick: () => change({ notice: "" }) }, notice],
  ]);
  // A card loses its buttons once it is decided, and the keyboard would lose its place with them.
  if (document.activeElement === document.body) focusedPane?.querySelector("[role=log]")?.focus();
  for (const list of logs()) if (!scrolledUp.includes(list)) list.scrollTop = list.scrollHeight;
  pointToEphemerals();
  drawModal();

  const visit = `${store.scene.me}/${here.name}`;
  if (!lastVisit) showPlace();
  if (visit !== lastVisit) arrive(here);
  lastVisit = visit;
};

// Block Kit's controls come from the server, each with the action that it reports.
function act(control, more) {
  const action = { ...JSON.parse(control.dataset.action), ...more };
  post("click", { on: control.closest("[data-on]").dataset.on, action });
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".button[data-action]")) act(target);
  if (target.closest("a")?.href === location.href) showPlace();
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("select[data-action]")) act(target, { selected_option: { value: target.value } });
});
document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape" || document.querySelector("dialog[open]")) return;
  if (store.menu) change({ menu: null });
  else if (place().root && (target === document.body || target.closest(".thread"))) closeThread();
});
addEventListener("hashchange", () => store.scene && (store.draw(), showPlace()));
watch();
