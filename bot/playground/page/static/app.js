// The page as a whole: drawn afresh from the store whenever anything changes.

import { composer, focusComposer } from "./composer.js";
import { patch } from "./dom.js";
import { avatar, mail, message } from "./messages.js";
import { become, go, person, place, post, store, watch } from "./store.js";
import { tour } from "./tour.js";

const dialog = document.querySelector("dialog");
let dismissedModal = null;

function sidebar(here) {
  const { channels, users, mails, model } = store.scene;
  const link = (name, sign, label, key, count = 0) => {
    if (name === here.name) store.read[key] = count;
    const unread = count - (store.read[key] ?? 0);
    return [
      "a", { key: name, href: `#${name}`, "aria-current": name === here.name && "page" },
      ["span", { class: "sign", "aria-hidden": "true" }, sign],
      label,
      unread > 0 && ["span", { class: "badge", title: "Unread" }, String(unread)],
    ];
  };
  const conversation = ({ id, name, direct, messages }) =>
    direct
      ? link(id, "@", name, id, messages.filter(({ user }) => user !== store.scene.me).length)
      : link(id, "#", name);
  const choice = (user) => [
    "label", { key: user.id, title: user.id },
    ["input", { type: "radio", name: "user", value: user.id, class: "unseen", onchange: () => become(user.id) }],
    avatar(user),
    ["span", {}, user.name, ["small", {}, user.role]],
  ];
  return [
    "aside", { key: "sidebar", class: "sidebar" },
    ["div", { class: "brand" },
      ["img", { src: "/static/icon.svg", alt: "" }],
      ["span", {}, "Threadtower", ["small", {}, "Playground"]],
    ],
    ["nav", { "aria-label": "Places" },
      ...channels.map(conversation),
      link("home", "⌂", "Home"),
      link("mailbox", "✉\uFE0E", "Mailbox", "mailbox", mails.length),
    ],
    ["fieldset", {}, ["legend", {}, "You are"], ...users.filter(({ role }) => role !== "app").map(choice)],
    ["p", { class: "model" }, model ? `Model: ${model}` : "Model: scripted for the tour"],
  ];
}

function pane(title, subtitle, ...content) {
  return ["main", { key: "main", class: "pane" }, ["header", {}, ["h1", {}, title], ["p", {}, subtitle]], ...content];
}

const log = (key, ...items) => ["div", { key, class: "scroll", role: "log", tabindex: 0 }, ...items];
const empty = (text) => ["p", { key: "empty", class: "empty" }, text];

function main({ name, channel }) {
  const { home, mails, bot } = store.scene;
  const botName = person(bot).name;
  if (name === "home") {
    const view = home ? ["div", { class: "blocks sheet", "data-on": "home" }, ...home.body] : empty("Loading…");
    return pane("Home", `${botName}’s Home tab`, ["div", { key: "home", class: "scroll" }, view]);
  }
  if (name === "mailbox") {
    const items = mails.length ? mails.map(mail).reverse() : [empty("No mail yet. Approved emails arrive here.")];
    return pane("Mailbox", "Caught on this machine, never sent on", ["div", { key: "mail", class: "scroll" }, ...items]);
  }
  const guided = store.scene.tour && channel === store.scene.channels[0];
  const items = channel.messages.filter(({ thread }) => !thread).map((m) => message(channel, m, { inThread: false }));
  const hint = channel.direct ? `Only you and ${botName} see this.` : `Mention @${botName} to put the team to work.`;
  const title = channel.direct ? channel.name : `#${channel.name}`;
  return pane(
    title,
    channel.direct ? "Direct message" : "A local stand-in for Slack",
    guided && tour(channel),
    log(channel.id, ...(items.length ? items : [empty(hint)])),
    composer("channel", `Message ${title}`),
  );
}

function closeThread() {
  go(place().channel.id);
  focusComposer("channel");
}

function thread({ channel, root }) {
  const items = channel.messages.filter((item) => item === root || item.thread === root.ts);
  return [
    "section", { key: "thread", class: "pane thread", "aria-label": "Thread" },
    ["header", {},
      ["h2", {}, "Thread"],
      ["p", {}, channel.direct ? channel.name : `#${channel.name}`],
      ["button", { class: "close", "aria-label": "Close the thread", onclick: closeThread }, "×"],
    ],
    log(root.ts, ...items.map((item) => message(channel, item, { inThread: true }))),
    composer("thread", "Reply"),
  ];
}

function drawModal() {
  const { modal } = store.scene;
  if (!modal || modal.hash === dismissedModal) return dialog.close();
  const onsubmit = (event) => {
    event.preventDefault();
    post("submit", { values: Object.fromEntries(new FormData(event.target)) });
  };
  patch(dialog, [[
    "form", { key: modal.hash, "data-on": "modal", onsubmit },
    ["h2", { id: "modal-title" }, modal.title],
    ["div", { class: "blocks" }, ...modal.body],
    store.notice && ["p", { key: "notice", class: "error", role: "alert" }, store.notice],
    ["footer", { key: "footer" },
      ["button", { type: "button", class: "button", onclick: dismissModal }, modal.close ?? "Cancel"],
      modal.submit && ["button", { class: "button primary" }, modal.submit],
    ],
  ]]);
  if (!dialog.open) dialog.showModal();
}

function dismissModal() {
  dismissedModal = store.scene.modal?.hash;
  dialog.close();
  post("close");
}

store.draw = () => {
  const here = place();
  const scrolledUp = [...document.querySelectorAll("[role=log]")].filter(
    (list) => list.scrollHeight - list.scrollTop - list.clientHeight > 60,
  );
  const notice = store.offline || store.notice;
  const dismiss = () => ((store.notice = ""), store.draw());
  const focusedPane = document.activeElement.closest(".pane");
  patch(document.getElementById("app"), [
    sidebar(here),
    main(here),
    here.root && thread(here),
    notice && ["button", { key: "notice", class: "notice", role: "alert", onclick: dismiss }, notice],
  ]);
  // A card loses its buttons once it is decided, and the keyboard would lose its place with them.
  if (document.activeElement === document.body) focusedPane?.querySelector("[role=log]")?.focus();
  for (const radio of document.getElementsByName("user")) radio.checked = radio.value === store.user;
  for (const list of document.querySelectorAll("[role=log]")) {
    if (!scrolledUp.includes(list)) list.scrollTop = list.scrollHeight;
  }
  drawModal();
};

// Block Kit's controls come from the server, each with the action that it reports.
function act(control, more) {
  const action = { ...JSON.parse(control.dataset.action), ...more };
  post("click", { on: control.closest("[data-on]").dataset.on, action });
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button[data-action]")) act(target);
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("select[data-action]")) act(target, { selected_option: { value: target.value } });
});
document.addEventListener("keydown", ({ key, target }) => {
  const isInThread = target.closest(".thread") || (target === document.body && document.querySelector(".thread"));
  if (key === "Escape" && isInThread && !target.value && !dialog.open) closeThread();
});
dialog.addEventListener("cancel", dismissModal);

function arrive() {
  if (location.hash === "#home") post("home");
}
addEventListener("hashchange", () => (store.draw(), arrive()));
watch(arrive);
