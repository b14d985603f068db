// What Slack's agent view adds: suggested prompts, and each thread's status and stop button.

import { send } from "./composer.js";
import { person, post, store } from "./store.js";

const STATUSES = { processing: "is working…", suspended: "is waiting for an answer." };

export function prompts(channel) {
  const prompt = ({ title, message }) => ["button", { class: "button", title: message, onclick: () => send("channel", message) }, title];
  const group = { key: "prompts", class: "prompts", role: "group", "aria-label": "Suggested prompts" };
  return channel.prompts.length > 0 && ["div", group, ...channel.prompts.map(prompt)];
}

export function status(channel, { ts, session }) {
  const onclick = () => post("stop", { on: `${channel.id}/${ts}` });
  return store.scene.agent && session?.status in STATUSES && [
    "div", { key: "status", class: `status ${session.status}`, role: "group", "aria-label": "Status" },
    ["span", { role: "status" }, `${person(store.scene.bot).name} ${STATUSES[session.status]}`],
    session.status === "processing" && ["button", { class: "button", onclick }, "Stop"],
  ];
}
