// Messages, files and mail.

import { focusComposer } from "./composer.js";
import { editor, menu, menuButton } from "./menu.js";
import { showPicture } from "./modal.js";
import { go, person, place, store } from "./store.js";

export function avatar(user) {
  if (user.role === "app") return ["img", { class: "avatar", src: "/static/icon.svg", alt: "" }];
  const hue = store.scene.users.indexOf(user) % 6;
  const initials = user.name.split(" ").at(-1).slice(0, 2);
  return ["span", { class: `avatar hue-${hue}`, "aria-hidden": "true" }, initials];
}

export function message(channel, item, { inThread }) {
  const author = person(item.user);
  const { root, target } = place();
  const on = `${channel.id}/${item.ts}`;
  const id = `${inThread ? "thread" : "channel"}/${on}`;
  const reaction = ({ name, symbol, count }) => ["span", { class: "reaction", title: `:${name}:` }, `${symbol} ${count}`];
  const classes = [
    "message",
    item.private && "private",
    item.buttons.includes("Approve") && "asks",
    (inThread ? item.ts === target : item === root) && "open",
  ];
  return [
    "article", { key: item.ts, class: classes.filter(Boolean).join(" "), "data-on": on, "aria-busy": item.streaming && "true" },
    avatar(author),
    ["div", { class: "content" },
      ["header", { key: "header" },
        ["b", {}, author.name],
        ["app", "guest"].includes(author.role) && ["span", { class: "tag" }, author.role],
        time(item.ts),
        item.edited && !item.deleted && ["span", { class: "aside" }, "(edited)"],
        item.private && ["span", { class: "aside" }, "Only visible to you"],
        !item.private && !item.deleted && menuButton(id),
      ],
      menu(id, channel, item),
      editor(id, channel, item) || ["div", { key: "body", class: "blocks" }, ...item.body],
      item.files.length > 0 && ["div", { key: "files", class: "files" }, ...item.files.map(file)],
      ["footer", { key: "footer" },
        ...item.reactions.map(reaction),
        !inThread && !item.private && threadLink(channel, item),
      ],
    ],
  ];
}

export function mail(item) {
  return [
    "article", { key: item.ts, class: "mail" },
    ["header", {}, ["h2", {}, item.subject || "(no subject)"], time(item.ts)],
    ["dl", {}, ["dt", {}, "From"], ["dd", {}, item.from], ["dt", {}, "To"], ["dd", {}, item.to]],
    ["div", { class: "words" }, item.body],
    item.files.length > 0 && ["div", { class: "files" }, ...item.files.map(file)],
  ];
}

export const plural = (count, one, many) => `${count} ${count === 1 ? one : many}`;

function threadLink(channel, root) {
  const count = channel.messages.filter((reply) => reply.thread === root.ts && !reply.private).length;
  const onclick = () => (go(`${channel.id}/${root.ts}`), focusComposer("thread"));
  return ["button", { key: "thread", class: "link", onclick }, count ? plural(count, "reply", "replies") : "Reply"];
}

function file({ name, size, url, image }) {
  if (image) return ["button", { class: "picture", title: "Enlarge", onclick: () => showPicture({ name, url }) }, ["img", { src: url, alt: name }]];
  const kind = name.includes(".") ? name.split(".").at(-1).slice(0, 4) : "file";
  const amount = size < 1e3 ? `${size} bytes` : size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
  return [
    "a", { href: url, download: name, class: "file" },
    ["span", { class: "kind", "aria-hidden": "true" }, kind],
    ["span", {}, ["b", {}, name], ["small", {}, amount]],
  ];
}

function time(ts) {
  const moment = new Date(ts * 1000);
  const dateStyle = moment.toDateString() === new Date().toDateString() ? undefined : "medium";
  return ["time", { datetime: moment.toISOString() }, moment.toLocaleString([], { dateStyle, timeStyle: "short" })];
}
