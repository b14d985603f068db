// A tree is text, or [tag, attributes, ...children]. Text only ever becomes a text node.
// Elements are changed in place, so an update keeps the focus, the selection and what was typed.
// An attribute whose name begins with a dot sets a property.

export function patch(parent, trees) {
  const wanted = trees.filter(Boolean);
  const keys = new Set(wanted.map((tree) => tree[1]?.key));
  for (const node of [...parent.childNodes]) {
    if (node.key && !keys.has(node.key)) node.remove();
  }
  wanted.forEach((tree, index) => {
    const present = parent.childNodes[index];
    const node = fits(present, tree) ? present : create(tree);
    if (node !== present) {
      if (present && !present.key && !node.key) present.replaceWith(node);
      else parent.insertBefore(node, present ?? null);
    }
    update(node, tree);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function fits(node, tree) {
  if (typeof tree === "string") return node?.nodeType === Node.TEXT_NODE;
  return node?.localName === tree[0] && node.key === tree[1].key;
}

function create(tree) {
  if (typeof tree === "string") return document.createTextNode("");
  return Object.assign(document.createElement(tree[0]), { key: tree[1].key });
}

function update(node, tree) {
  if (typeof tree === "string") {
    if (node.data !== tree) node.data = tree;
    return;
  }
  const [, attributes, ...children] = tree;
  for (const name of node.getAttributeNames()) {
    if (!(name in attributes) && name !== "open") node.removeAttribute(name);
  }
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "key") continue;
    const text = value === true ? "" : String(value);
    // A handler that happened to return false would cancel its event.
    if (name.startsWith("on")) node[name] = (event) => void value(event);
    else if (name.startsWith(".")) node[name.slice(1)] !== value && (node[name.slice(1)] = value);
    else if (value === false || value == null) node.removeAttribute(name);
    else if (node.getAttribute(name) !== text) node.setAttribute(name, text);
  }
  patch(node, children);
}

// Scrolls to the matching elements, and says whether there were any to be seen.
export function reveal(selector) {
  const visible = [...document.querySelectorAll(selector)].filter((element) => element.offsetParent);
  for (const element of visible) element.scrollIntoView({ block: "nearest" });
  return visible.length > 0;
}
