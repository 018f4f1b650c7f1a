// Building and updating elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | boolean | undefined | (() => void)>} Attributes */

/**
 * A function is the click handler, and `style` goes through the CSSOM, as the CSP demands.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (typeof value === "function") element.onclick = value;
    else if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string") setAttribute(element, name, value);
  }
  element.append(...children.flat().filter(isPresent));
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page lacks #${id}`);
  return element;
}

/**
 * Makes `parent` show `children`, keeping the elements that it can, so that a live update takes
 * away neither the focus, a selection nor a click. An element is reused only for the same ID.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, [...h("div", "", ...children).childNodes]);
  if (focused?.id && focused !== document.activeElement) {
    document.getElementById(focused.id)?.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  wanted.forEach((node, at) => {
    const old = present[at];
    if (!old) parent.append(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement) patch(old, node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  for (const extra of present.slice(wanted.length)) extra.remove();
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} wanted
 */
function patch(old, wanted) {
  if (old.tagName !== wanted.tagName || old.id !== wanted.id) {
    old.replaceWith(wanted);
    return;
  }
  for (const name of old.getAttributeNames()) {
    // Whether <details> is open is the user's business.
    if (name !== "open" && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  old.onclick = wanted.onclick;
  patchChildren(old, [...wanted.childNodes]);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * @param {Child} child
 * @returns {child is Node | string}
 */
function isPresent(child) {
  return Boolean(child);
}
