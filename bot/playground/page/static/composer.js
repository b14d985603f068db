// The box to write in. There is one for the channel and one for the open thread.

import { go, person, place, post, store } from "./store.js";

const box = (kind) => document.getElementById(`write-${kind}`);

export function composer(kind, label) {
  const botName = person(store.scene.bot).name;
  const chip = (file) => [
    "button",
    { type: "button", class: "chip", "aria-label": `Remove ${file.name}`, onclick: () => detach(kind, file) },
    `${file.name}  ×`,
  ];
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  const form = {
    key: "composer",
    class: "composer",
    onsubmit: (event) => (event.preventDefault(), send(kind)),
    ondragover: (event) => event.preventDefault(),
    ondrop: (event) => (event.preventDefault(), attach(kind, event.dataTransfer.files)),
  };
  const picker = {
    type: "file",
    multiple: true,
    class: "unseen",
    onchange: ({ target }) => (attach(kind, target.files), (target.value = "")),
  };
  const placeholder = `${label} as ${person(store.user).name}`;
  return [
    "form", form,
    ["textarea", { id: `write-${kind}`, rows: 1, "aria-label": label, placeholder, onkeydown }],
    ["div", { class: "tools" },
      ["label", { class: "tool" }, ["input", picker], "Attach"],
      ["button", { type: "button", class: "tool", onclick: () => insert(kind, `@${botName} `) }, `@${botName}`],
      ["span", { class: "chips" }, ...store.attached[kind].map(chip)],
      ["button", { class: "button primary" }, "Send"],
    ],
  ];
}

export function fill(kind, text, files = []) {
  store.attached[kind] = files;
  store.draw();
  box(kind).value = text;
  box(kind).focus();
}

export const focusComposer = (kind) => box(kind)?.focus();

function insert(kind, text) {
  box(kind).setRangeText(text, box(kind).selectionStart, box(kind).selectionEnd, "end");
  box(kind).focus();
}

function attach(kind, files) {
  store.attached[kind].push(...files);
  store.draw();
}

function detach(kind, file) {
  store.attached[kind] = store.attached[kind].filter((other) => other !== file);
  store.draw();
  box(kind).focus();
}

async function send(kind) {
  const { channel, root } = place();
  const [field, text, files] = [box(kind), box(kind).value, store.attached[kind]];
  if (!text.trim() && !files.length) return;
  const form = new FormData();
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const values = { user: store.user, channel: channel.id, thread: kind === "thread" ? root.ts : "", text, zone };
  for (const [name, value] of Object.entries(values)) form.append(name, value);
  for (const file of files) form.append("file", file);
  field.value = "";
  store.attached[kind] = [];

  const sent = await post("say", form);
  if (!sent) {
    field.value = text + field.value;
    attach(kind, files);
  } else if (kind === "channel" && sent.addressed && place().channel?.id === channel.id) {
    go(`${channel.id}/${sent.ts}`);
  }
}
