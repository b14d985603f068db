// The box to write in. `kind` is "channel" or "thread". Each person has a draft of their own in each place.

import { reveal } from "./dom.js";
import { recall, remember } from "./memory.js";
import { change, go, person, place, post, refresh, store, titleOf } from "./store.js";

const box = (kind) => document.getElementById(`write-${kind}`);
const sending = [];

function draftOf(kind) {
  const { channel, root } = place();
  const key = `draft/${store.user}/${channel.id}/${kind === "thread" ? root.ts : ""}`;
  return {
    key,
    get text() { return recall(`${key}/text`) ?? ""; },
    set text(text) { remember(`${key}/text`, text); },
    get files() { return recall(`${key}/files`) ?? []; },
    set files(files) { remember(`${key}/files`, files); },
  };
}

function viewed() {
  const { agent, channels } = store.scene;
  return agent && place().channel.direct && channels.find(({ id }) => id === store.viewing);
}

export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function composer(kind, label) {
  const draft = draftOf(kind);
  const mention = `@${person(store.scene.bot).name}`;
  const attach = (files) => fill(kind, draft.text, [...draft.files, ...files]);
  const detach = (file) => fill(kind, draft.text, draft.files.filter((other) => other !== file));
  const chip = (name, onclick) => ["button", { type: "button", class: "chip", "aria-label": `Remove ${name}`, onclick }, `${name}  ×`];
  const form = {
    key: draft.key,
    class: "composer",
    onsubmit: (event) => (event.preventDefault(), sendDraft(kind)),
    ondragover: (event) => event.preventDefault(),
    ondrop: (event) => (event.preventDefault(), attach(event.dataTransfer.files)),
  };
  const field = {
    id: `write-${kind}`,
    rows: 1,
    "aria-label": label,
    placeholder: `${label} as ${person(store.user).name}`,
    ".value": draft.text,
    oninput: ({ target }) => (draft.text = target.value),
    onkeydown: submitOnEnter,
  };
  const picker = { type: "file", multiple: true, class: "unseen", onchange: ({ target }) => (attach(target.files), (target.value = "")) };
  return [
    "form", form,
    ["textarea", field],
    ["div", { class: "chips" },
      viewed() && chip(`Viewing ${titleOf(viewed())}`, () => change({ viewing: null })),
      ...draft.files.map((file) => chip(file.name, () => detach(file))),
    ],
    ["div", { class: "tools" },
      ["label", { class: "tool" }, ["input", picker], "Attach"],
      ["button", { type: "button", class: "tool", onclick: () => insertWord(kind, mention) }, mention],
      ["small", { role: "status" }, sending.includes(draft.key) && "Sending…"],
      ["button", { class: "button primary" }, "Send"],
    ],
  ];
}

export function fill(kind, text, files = []) {
  Object.assign(draftOf(kind), { text, files });
  store.draw();
  focusComposer(kind);
}

export const focusComposer = (kind = place().root ? "thread" : "channel") => box(kind)?.focus();

function insertWord(kind, word) {
  const field = box(kind);
  const gap = /\S$/.test(field.value.slice(0, field.selectionStart)) ? " " : "";
  field.setRangeText(`${gap}${word} `, field.selectionStart, field.selectionEnd, "end");
  fill(kind, field.value, draftOf(kind).files);
}

async function sendDraft(kind) {
  const draft = draftOf(kind);
  const { text, files } = draft;
  if (!text.trim() && !files.length) return;
  fill(kind, "");
  if (await send(kind, text, files)) return;
  Object.assign(draft, { text: text + draft.text, files: [...files, ...draft.files] });
  store.draw();
}

export async function send(kind, text, files = []) {
  const [{ channel, root }, draft] = [place(), draftOf(kind)];
  const form = new FormData();
  const values = { user: store.user, channel: channel.id, thread: kind === "thread" && root.ts, viewing: viewed()?.id, text };
  for (const [name, value] of Object.entries(values)) form.append(name, value || "");
  for (const file of files) form.append("file", file);

  sending.push(draft.key);
  store.draw();
  const sent = await post("say", form);
  sending.splice(sending.indexOf(draft.key), 1);
  await refresh();
  if (!sent) return false;
  reveal(`[data-on="${channel.id}/${sent.ts}"]`);
  if (kind === "channel" && sent.addressed && place().channel && draftOf(kind).key === draft.key) {
    // The cursor moves to the new thread, and takes along whatever has been typed since Enter.
    const typed = draft.text;
    draft.text = "";
    go(`${channel.id}/${sent.ts}`);
    fill("thread", typed);
  }
  return true;
}
