// Hosts drawn as racks. The whole floor is one listbox, and so one tab stop.
//
// Each host keeps its element. A change touches that element alone, unless it moves the host,
// and the browser lays out only the racks that are in view.

import { h } from "./dom.js";
import { dotted, hostUrl, naturally, number, shortName } from "./format.js";

/**
 * @import {Tone} from "./feed.js"
 * @typedef {{key: string, tone: Tone, state: string, note: string, model: string, rack: string,
 *   place: string, unit: number, text: string}} Host
 * @typedef {{host: Host, element: HTMLElement}} Slot
 */

/** With more hosts than this, each is a small shape without its name. */
const MOST_NAMED = 320;
/** A rack with more hosts takes a whole row, instead of becoming a tower. */
const MOST_IN_TOWER = 64;

export class Racks {
  element = h("div", {
    id: "racks",
    role: "listbox",
    tabindex: "0",
    "aria-label": "Hosts by rack. Use the arrow keys, and Enter to open one.",
  });
  tip = h("div", { class: "tip", hidden: true, "aria-hidden": "true" });
  /** @type {Map<string, Slot>} */
  #slots = new Map();
  /** @type {Slot[][]} */
  #racks = [];
  /** @type {Slot | undefined} Where the keyboard is. */
  #active;
  /** @type {Slot | undefined} What the tip tells of. */
  #told;

  constructor() {
    const { element } = this;
    element.onkeydown = (event) => this.#press(event);
    element.onfocus = () => {
      if (element.matches(":focus-visible")) this.#activate(this.#active ?? this.#racks[0]?.[0]);
    };
    element.onblur = element.onpointerleave = () => this.#tell(undefined);
    element.onpointerover = (event) => this.#tell(this.#slotAt(event));
    // Racks that come into view get their true height, which moves those below.
    new ResizeObserver(() => this.#tell(this.#told)).observe(element);
    element.onclick = (event) => open(this.#slotAt(event));
  }

  get count() {
    return this.#racks.length;
  }

  /** @param {Host[]} hosts An unchanged host is the same object as last time. */
  show(hosts) {
    let moved = hosts.length !== this.#slots.size;
    for (const host of hosts) {
      const slot = this.#slots.get(host.key);
      if (slot?.host === host) continue;
      const before = slot?.host;
      moved ||=
        before?.rack !== host.rack || before.place !== host.place || before.unit !== host.unit;
      const element = slot?.element ?? h("div", { id: `host:${host.key}`, role: "option" });
      paint(element, host);
      if (slot) slot.host = host;
      else this.#slots.set(host.key, { host, element });
    }
    if (moved) this.#arrange(hosts);
    this.#tell(this.#told?.element.isConnected ? this.#told : undefined);
  }

  /** @param {Host[]} hosts */
  #arrange(hosts) {
    const shown = new Set(hosts.map((host) => host.key));
    /** @type {Map<string, Slot[]>} */
    const racks = new Map();
    for (const [key, slot] of this.#slots) {
      if (!shown.has(key)) {
        this.#slots.delete(key);
        continue;
      }
      // Hosts without the label come last.
      const name = `${slot.host.rack ? 0 : 1} ${slot.host.place} ${slot.host.rack}`;
      if (!racks.has(name)) racks.set(name, []);
      racks.get(name)?.push(slot);
    }
    this.#racks = [...racks]
      .sort(([a], [b]) => naturally(a, b))
      .map(([, rack]) => rack.sort(topDown));
    this.element.className = hosts.length > MOST_NAMED ? "dense" : "named";
    this.element.hidden = hosts.length === 0;
    this.element.replaceChildren(...this.#racks.map(draw));
    if (this.#active && !shown.has(this.#active.host.key)) this.#activate(undefined);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const active = this.#active ?? this.#racks[0]?.[0];
    if (!active || event.altKey || event.ctrlKey || event.metaKey) return;
    const at = this.#racks.findIndex((rack) => rack.includes(active));
    const rack = this.#racks[at] ?? [];
    const position = rack.indexOf(active);
    const row = columnsOf(active);
    /** @param {number} by */
    const step = (by) =>
      rack[position + by] ?? this.#racks[at + Math.sign(by)]?.at(by > 0 ? 0 : -1);
    /** @param {number} by */
    const jump = (by) => this.#racks[at + by]?.[position] ?? this.#racks[at + by]?.at(-1);
    /** @type {Record<string, Slot | undefined>} */
    const targets = {
      ArrowUp: step(-row),
      ArrowDown: step(row),
      ArrowLeft: row > 1 ? step(-1) : jump(-1),
      ArrowRight: row > 1 ? step(1) : jump(1),
      PageUp: jump(-1),
      PageDown: jump(1),
      Home: this.#racks[0]?.[0],
      End: this.#racks.at(-1)?.at(-1),
    };
    if (event.key === "Enter") open(active);
    else if (event.key === "Escape") this.#tell(undefined);
    else if (event.key in targets) this.#activate(targets[event.key] ?? active);
    else return;
    event.preventDefault();
  }

  /** @param {Slot | undefined} slot */
  #activate(slot) {
    this.#active?.element.removeAttribute("aria-selected");
    this.#active = slot;
    slot?.element.setAttribute("aria-selected", "true");
    slot?.element.scrollIntoView({ block: "nearest" });
    this.element.setAttribute("aria-activedescendant", slot?.element.id ?? "");
    this.#tell(slot);
  }

  /** @param {Slot | undefined} slot */
  #tell(slot) {
    this.#told = slot;
    this.tip.hidden = !slot;
    if (!slot) return;
    const { key, state, note, model, unit } = slot.host;
    const facts = dotted(state, model, unit > 0 && `U${unit}`);
    this.tip.replaceChildren(h("strong", "", shortName(key)), h("p", "", facts), h("p", "", note));
    const { left, top, bottom } = slot.element.getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = this.tip;
    const y = bottom + height + 16 > innerHeight ? top - height - 6 : bottom + 6;
    this.tip.style.left = `${scrollX + Math.max(0, Math.min(left, innerWidth - width - 24))}px`;
    this.tip.style.top = `${scrollY + y}px`;
  }

  /** @param {Event} event */
  #slotAt({ target }) {
    const id = target instanceof Element && target.closest("[role=option]")?.id;
    return id ? this.#slots.get(id.slice("host:".length)) : undefined;
  }
}

/**
 * @param {HTMLElement} element
 * @param {Host} host
 */
function paint(element, { key, tone, state }) {
  const name = shortName(key);
  Object.assign(element.dataset, { tone, state });
  element.setAttribute("aria-label", `${name}, ${state}`);
  if (!element.firstChild) element.append(h("span", "", name));
}

/** @param {Slot[]} slots */
function draw(slots) {
  const { rack, place } = slots[0]?.host ?? {};
  const name = rack || "No label";
  const wide = slots.length > MOST_IN_TOWER;
  const body = h("div", "slots");
  for (const slot of slots) body.append(slot.element);
  return h(
    "div",
    { class: wide ? "rack wide" : "rack", role: "group", "aria-label": dotted(name, place) },
    h(
      "header",
      { "aria-hidden": "true" },
      h("strong", "", name),
      h("span", "place", place),
      h("span", "", number(slots.length)),
    ),
    body,
  );
}

/** @param {Slot} slot */
function columnsOf({ element }) {
  return getComputedStyle(element.parentElement ?? element).gridTemplateColumns.split(" ").length;
}

/**
 * @param {Slot} a
 * @param {Slot} b
 */
function topDown({ host: a }, { host: b }) {
  return b.unit - a.unit || naturally(a.key, b.key);
}

/** @param {Slot | undefined} slot */
function open(slot) {
  if (slot) location.hash = hostUrl(slot.host.key);
}
