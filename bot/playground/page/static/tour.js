// The guide that stands at the top of the channel when no model is connected.

import { fill } from "./composer.js";
import { become, go, person, store, unread } from "./store.js";

export function tour(channel) {
  const { tour: script, bot, mails, users } = store.scene;
  const mention = `@${person(bot).name}`;
  const root = channel.messages.findLast((m) => !m.thread && m.files.some(({ name }) => name === script.file));
  const replies = channel.messages.filter((m) => root && m.thread === root.ts);
  const followUp = replies.find((m) => m.user !== bot);
  const waiting = replies.some((m) => m.buttons.includes("Approve"));
  const mailed = root && mails.some((mail) => mail.ts > root.ts);
  const colleague = users.find((user) => user.role === "member" && user.id !== root?.user);
  const scheduled = channel.messages.map((m) => JSON.stringify(m.body).match(/run routine \d+ now/)).findLast(Boolean);
  const withTickets = (m) => JSON.stringify(m.body).includes("Your open tickets");
  const signedIn = new Set(channel.messages.filter(withTickets).map((m) => channel.messages.find(({ ts }) => ts === m.thread)?.user));
  const nextOwner = users.find((user) => user.role === "member" && !signedIn.has(user.id));

  const ask = (words) => fill("channel", `${mention} ${words}`, [new File([script.data], script.file)]);
  const follow = () => {
    become(colleague.id);
    go(`${channel.id}/${root.ts}`);
    fill("thread", `${mention} ${script.follow_up}`);
  };
  const say = (words) => {
    go(channel.id);
    fill("channel", `${mention} ${words}`);
  };
  const askForTickets = () => {
    become(nextOwner.id);
    say(script.my_tickets);
  };
  const direct = store.scene.channels.find((each) => each.direct);
  const isAnswered = ({ messages }, words) => {
    const asked = messages.filter((m) => m.user !== bot && JSON.stringify(m.body).includes(words));
    return messages.some((m) => m.user === bot && asked.some(({ ts }) => ts === m.thread) && m.buttons.includes("Good answer"));
  };
  const askDirectly = () => {
    go(direct.id);
    fill("channel", script.channel_question);
  };
  const button = (label, onclick, more) => ["button", { key: label, class: "button", onclick, ...more }, label];
  const steps = [
    {
      title: "Ask about a file",
      text: `This attaches a sample ${script.file}. Then press Send.`,
      done: root,
      buttons: [
        button("Fill in the question", () => ask(script.question)),
        button("中文", () => ask(script.question_in_chinese), { lang: "zh" }),
      ],
    },
    {
      title: "Join in as a colleague",
      text: "Someone else in the thread wants the answer emailed.",
      done: mailed || waiting,
      buttons: [button("Switch and fill in the reply", follow)],
    },
    {
      title: "Approve, edit or reject it",
      text: "Nothing is sent until it is approved.",
      done: mailed,
      buttons: [followUp && !location.hash.endsWith(root.ts) && button("Open the thread", () => go(`${channel.id}/${root.ts}`))],
    },
    {
      title: "Read the email",
      text: "It went to a mailbox on this machine.",
      done: mailed && (scheduled || !unread("mailbox", mails).length),
      buttons: [button("Open the mailbox", () => go("mailbox"))],
    },
    {
      title: "Ask the handbook",
      text: "The answer names its source.",
      done: isAnswered(channel, "handbook say"),
      buttons: [button("Ask about leave", () => say(script.handbook_question))],
    },
    {
      title: "See a refusal",
      text: "A guest is in this channel, and could not open #launch.",
      done: isAnswered(channel, "did we decide"),
      buttons: [button("Ask about #launch", () => say(script.channel_question))],
    },
    {
      title: "Ask in a direct message",
      text: "There you get the answer, with links to its sources. Then come back here.",
      done: scheduled || isAnswered(direct, "did we decide"), // The next person has other direct messages.
      buttons: [button("Ask it privately", askDirectly)],
    },
    {
      title: "Schedule a routine",
      text: "Its card shows the next three times. Send this, then approve it.",
      done: scheduled,
      buttons: [button("Fill in the schedule", () => say(script.routine))],
    },
    {
      title: "Run it now",
      text: "Each run is a new thread in this channel.",
      done: channel.messages.some((m) => !m.thread && m.user === bot),
      buttons: [button("Fill in the request", () => say(scheduled[0]))],
    },
    {
      title: "Use two people’s own accounts",
      text: `Send this as ${nextOwner?.name}, agree, and sign in to the sample tracker. Each person gets only their own tickets.`,
      done: signedIn.size > 1,
      buttons: [button("Switch and ask for my tickets", askForTickets)],
    },
  ];
  const current = steps.find((step) => !step.done);
  const item = (step) => [
    "li", { class: step.done ? "done" : "", "aria-current": step === current && "step" },
    ["b", {}, step.title],
    step === current && ["p", {}, step.text],
    step === current && ["div", { class: "actions" }, ...step.buttons],
  ];
  return [
    "section", { key: "tour", class: "tour", "aria-label": "Guided tour" },
    ["h2", {}, "Guided tour"],
    ["p", {}, "No model is connected, so ", ["b", {}, "the model’s turns are scripted"],
      ". The routing, SQL, approval and email really run."],
    ["ol", {}, ...steps.map(item)],
    !current && ["p", {}, `That is the tour. Ask ${mention} anything else to see how to connect a model.`],
  ];
}
