// The places to go to, and the people to be.

import { focusComposer } from "./composer.js";
import { avatar } from "./messages.js";
import { become, markRead, store, unread } from "./store.js";

export function sidebar(here) {
  const { channels, users, mails, model, me } = store.scene;
  const link = (name, sign, label, news = []) => {
    if (name === here.name) markRead(name, news);
    const count = unread(name, news).length;
    return [
      "a", { key: name, href: `#${name}`, "aria-current": name === here.name && "page" },
      ["span", { class: "sign", "aria-hidden": "true" }, sign],
      label,
      count > 0 && ["span", { class: "badge", title: "Unread" }, String(count)],
    ];
  };
  const conversation = (channel) =>
    channel.direct
      ? link(channel.id, "@", channel.name, channel.messages.filter(({ user }) => user !== me))
      : link(channel.id, "#", ["span", {}, channel.name, channel.private && ["small", {}, " private"]]);
  const choice = (user) => [
    "label", { key: user.id, title: user.id },
    ["input", { type: "radio", name: "user", class: "unseen", ".checked": user.id === store.user, onchange: () => become(user.id) }],
    avatar(user),
    ["span", {}, user.name, ["small", {}, user.role]],
  ];
  return [
    "aside", { key: "sidebar", class: "sidebar" },
    here.channel && ["button", { key: "skip", class: "button skip", onclick: () => focusComposer() }, "Skip to the message box"],
    ["div", { key: "brand", class: "brand" },
      ["img", { src: "/static/icon.svg", alt: "" }],
      ["span", {}, "Threadtower", ["small", {}, "Playground"]],
    ],
    ["nav", { key: "places", "aria-label": "Places" },
      ...channels.map(conversation),
      link("home", "⌂", "Home"),
      link("mailbox", "✉\uFE0E", "Mailbox", mails),
    ],
    ["fieldset", { key: "people" }, ["legend", {}, "You are"], ...users.filter(({ role }) => role !== "app").map(choice)],
    ["p", { key: "model", class: "model" }, model ? `Model: ${model}` : "Model: scripted for the tour"],
  ];
}
