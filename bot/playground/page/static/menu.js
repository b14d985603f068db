// What can be done with a message: the app's shortcuts, copying its link, editing and deleting.

import { submitOnEnter } from "./composer.js";
import { change, post, store } from "./store.js";

// A thread's first message is drawn twice, so `id` also says in which pane.
export function menuButton(id) {
  const onclick = () => change({ menu: store.menu === id ? null : id });
  return ["button", { key: "more", class: "more", "aria-label": "More actions", "aria-expanded": String(store.menu === id), onclick }, "⋯"];
}

export function menu(id, channel, item) {
  const on = `${channel.id}/${item.ts}`;
  const entry = (label, act) => ["button", { class: "button", onclick: () => (change({ menu: null }), act()) }, label];
  const inThread = item.thread ? `?thread_ts=${item.thread}&cid=${channel.id}` : "";
  const link = `${store.scene.archives}${channel.id}/p${item.ts.replace(".", "")}${inThread}`;
  const edit = () => (change({ editing: id }), document.querySelector(".editor textarea").focus());
  const isOwn = item.user === store.scene.me;
  return store.menu === id && [
    "div", { key: "menu", class: "actions menu" },
    ...store.scene.shortcuts.map((name) => entry(name, () => post("shortcut", { on, name }))),
    entry("Copy link", () => navigator.clipboard.writeText(link)),
    isOwn && entry("Edit message", edit),
    isOwn && entry("Delete message", () => confirm("Delete this message?") && post("delete", { on })),
  ];
}

export function editor(id, channel, item) {
  const close = () => change({ editing: null });
  const onsubmit = async (event) => {
    event.preventDefault();
    if (await post("edit", { on: `${channel.id}/${item.ts}`, text: event.target.text.value })) close();
  };
  const onkeydown = (event) => (event.key === "Escape" ? (event.stopPropagation(), close()) : submitOnEnter(event));
  return store.editing === id && item.source !== null && [
    "form", { key: "editor", class: "blocks editor", onsubmit },
    ["textarea", { name: "text", "aria-label": "Edit message", onkeydown }, item.source],
    ["div", { class: "actions" },
      ["button", { type: "button", class: "button", onclick: close }, "Cancel"],
      ["button", { class: "button primary" }, "Save"],
    ],
  ];
}
