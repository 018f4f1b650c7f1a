// What several pages show.

import { h } from "./dom.js";
import { capitalised, clock, hostUrl, relative, shortName } from "./format.js";

/**
 * @import {Session} from "./api.js"
 * @import {Child} from "./dom.js"
 * @import {Feed, HostRow, Source, Tone, WindowRow} from "./feed.js"
 * @typedef {{feed: Feed, session: Session, closed: AbortSignal}} Context
 * @typedef {{title: string, element: HTMLElement, update: () => void}} Page
 */

/**
 * A host's tone and state, with its window taken into account.
 * @param {HostRow} row
 * @param {WindowRow | undefined} window
 * @returns {{tone: Tone, state: string, note: string}}
 */
export function standing([tone, state, , note], window) {
  if (tone === "failed") return { tone, state: "error", note: `${state}: ${note}` };
  if (window?.phase === "failed") return { tone: "failed", state: "failed", note: window.message };
  if (window) return { tone: "maintenance", state: window.phase, note: window.message || note };
  if (tone === "maintenance") return { tone, state: "servicing", note };
  return { tone, state: tone === "off" ? "powered off" : state || "new", note };
}

/**
 * Each tone has a shape of its own, so that colour is never the only sign.
 * @param {Tone} tone
 */
export function mark(tone) {
  return h("i", { class: "mark", "data-tone": tone });
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return h("span", { class: "badge", "data-tone": tone }, mark(tone), capitalised(text));
}

/**
 * @param {string} title
 * @param {Child} subtitle
 * @param {Child[]} beside
 */
export function heading(title, subtitle, ...beside) {
  return h("header", "heading", h("div", "", h("h1", "", title), h("p", "hint", subtitle)), beside);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} content
 */
export function card(title, ...content) {
  return h("section", "card", h("h2", "", title), ...content);
}

/**
 * @param {string[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const head = columns.map((column) => h("th", { scope: "col" }, column));
  const body = rows.map((row) => h("tr", "", ...row.map((cell) => h("td", "", cell || "–"))));
  const whole = h("table", "", h("thead", "", h("tr", "", head)), h("tbody", "", body));
  return rows.length > 0 && h("div", "scroller", whole);
}

/**
 * @param {string} title
 * @param {string} [hint]
 */
export function empty(title, hint) {
  return h("div", "empty", h("strong", "", title), h("p", "hint", hint));
}

/**
 * Dims what is not live, and never passes off an unread table as an empty one.
 * @param {Source} source
 * @param {(Child | Child[])[]} content
 */
export function live(source, ...content) {
  const shown = source.loaded ? content : [unread(source)];
  return h("div", source.state === "live" ? "stack" : "stack stale", ...shown);
}

/** @param {Source} source */
export function unread({ state, service }) {
  return state === "lost"
    ? empty("Unknown", `The ${service} service cannot be reached.`)
    : empty("Loading…");
}

/** @param {string} key */
export function hostLink(key) {
  return h("a", { href: hostUrl(key) }, shortName(key));
}

/** @param {number} seconds */
export function time(seconds) {
  return h("time", { title: clock(seconds) }, relative(seconds));
}

/** @param {string[]} texts */
export function tags(texts) {
  return h("ul", "tags", ...texts.map((text) => h("li", "", text)));
}

/** @param {string} text */
export function code(text) {
  return text && h("code", "", text);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function notice(tone, text) {
  return text && h("p", { class: "notice", "data-tone": tone }, mark(tone), h("span", "", text));
}
