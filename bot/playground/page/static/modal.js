// The app's modal, and the view of a picture at a size that can be read.

import { patch } from "./dom.js";
import { post, refresh, store } from "./store.js";

const dialog = document.getElementById("modal");
const viewer = document.getElementById("picture");
let dismissed = null;

export function drawModal() {
  const { modal } = store.scene;
  if (!modal || modal.hash === dismissed) return dialog.close();
  const isNew = !dialog.open || dialog.firstChild.key !== modal.hash;
  patch(dialog, [[
    "form", { key: modal.hash, "data-on": "modal", novalidate: true, onsubmit: submit, oninput: countCharacters },
    ["h2", { id: "modal-title" }, modal.title],
    ["div", { class: "blocks", tabindex: 0 }, ...modal.body],
    store.notice && ["p", { key: "notice", class: "error", role: "alert" }, store.notice],
    ["footer", { key: "footer" },
      ["button", { type: "button", class: "button", onclick: dismiss }, modal.close ?? "Cancel"],
      modal.submit && ["button", { class: "button primary" }, modal.submit],
    ],
  ]]);
  countCharacters();
  if (!isNew) return;
  if (!dialog.open) dialog.showModal();
  (dialog.querySelector(".input [name]") ?? dialog.querySelector(".blocks")).focus({ preventScroll: true });
}

async function submit(event) {
  event.preventDefault();
  const form = new FormData(event.target);
  await post("submit", { values: Object.fromEntries([...form.keys()].map((name) => [name, form.getAll(name)])) });
  await refresh();
  dialog.querySelector("[aria-invalid]")?.focus();
  dialog.querySelector(".error")?.scrollIntoView({ block: "nearest" });
}

// The count shows once a field is nearly full.
function countCharacters() {
  for (const { value, dataset, parentElement: label } of dialog.querySelectorAll("[data-most]")) {
    label.dataset.count = value.length > dataset.most * 0.8 ? `${value.length} of ${dataset.most} characters` : "";
    label.classList.toggle("over", value.length > dataset.most);
  }
}

function dismiss() {
  dismissed = store.scene.modal?.hash;
  dialog.close();
  post("close");
}
dialog.addEventListener("cancel", dismiss);

export function showPicture({ name, url }) {
  patch(viewer, [
    ["div", { key: url, tabindex: 0 }, ["img", { src: url, alt: name }]],
    ["footer", { key: "footer" },
      ["a", { class: "button", href: url, download: name }, "Download"],
      ["button", { class: "button", onclick: () => viewer.close() }, "Close"],
    ],
  ]);
  viewer.showModal();
}
