// The fleet: a count for each state, a search, and the racks.

import { h, render } from "./dom.js";
import { count, number } from "./format.js";
import { empty, heading, mark, standing, unread } from "./parts.js";
import { Racks } from "./racks.js";

/**
 * @import {HostRow, Tone, WindowRow} from "./feed.js"
 * @import {Context, Page} from "./parts.js"
 * @import {Host} from "./racks.js"
 */

/** @type {[Tone, string][]} */
const TONES = [
  ["running", "Provisioned"],
  ["available", "Available"],
  ["working", "In progress"],
  ["maintenance", "Maintenance"],
  ["failed", "Error"],
  ["off", "Powered off"],
  ["unmanaged", "Unmanaged"],
];

/**
 * Outlives the page, so that a look at one host loses no search.
 * @type {{text: string, tone: Tone | null}}
 */
const filter = { text: "", tone: null };

/**
 * @param {Context} context
 * @returns {Page}
 */
export function fleetPage({ feed, session }) {
  const search = h("input", {
    id: "search",
    type: "search",
    value: filter.text,
    placeholder: "Search name, state, model or label",
    "aria-label": "Search hosts",
    "aria-keyshortcuts": "/",
  });
  const summary = h("span", { id: "summary" });
  const legend = h("div", { class: "legend", role: "group", "aria-label": "Filter by state" });
  const [racks, nothing] = [new Racks(), h("div", "")];
  const floor = h("div", "", legend, nothing, racks.element);
  /** @type {WeakMap<HostRow, {window: WindowRow | undefined, host: Host}>} */
  const described = new WeakMap();

  function allHosts() {
    const windows = feed.windowsByHost();
    return Array.from(feed.hosts.rows, ([key, row]) => {
      const [window, known] = [windows.get(key), described.get(row)];
      if (known && known.window === window) return known.host;
      const host = describe(key, row, window, session.rackLabel);
      described.set(row, { window, host });
      return host;
    });
  }

  /**
   * @param {[Tone, string]} entry
   * @param {Host[]} hosts
   */
  function tile([tone, label], hosts) {
    const total = hosts.reduce((sum, host) => sum + Number(host.tone === tone), 0);
    const onclick = () => {
      filter.tone = filter.tone === tone ? null : tone;
      update();
    };
    return h(
      "button",
      { type: "button", "data-tone": tone, "aria-pressed": String(filter.tone === tone), onclick },
      h("span", "", mark(tone), label),
      h("strong", total ? "" : "hint", feed.hosts.loaded ? number(total) : "–"),
    );
  }

  function update() {
    const all = allHosts();
    const terms = filter.text.toLowerCase().split(/\s+/).filter(Boolean);
    const found = all.filter((host) => terms.every((term) => host.text.includes(term)));
    const shown = found.filter((host) => !filter.tone || host.tone === filter.tone);
    racks.show(shown);
    render(legend, ...TONES.map((entry) => tile(entry, found)));
    const part = shown.length < all.length ? `${number(shown.length)} of ` : "";
    const whole = `${part}${count(all.length, "host")} in ${count(racks.count, "rack")}`;
    render(summary, feed.hosts.loaded && whole);
    if (!feed.hosts.loaded) render(nothing, unread(feed.hosts));
    else if (!all.length) render(nothing, empty("No hosts yet", "Add some with rackwright apply."));
    else render(nothing, !shown.length && empty("No host matches"));
    const windowsAreStale = feed.windows.state !== "live" && feed.windowsByHost().size > 0;
    floor.className = feed.hosts.state !== "live" || windowsAreStale ? "stack stale" : "stack";
  }

  search.oninput = () => {
    filter.text = search.value;
    update();
  };
  search.onkeydown = (event) => {
    if (event.key === "Enter") racks.element.focus();
  };
  const element = h("div", "", heading("Fleet", summary, search), floor, racks.tip);
  return { title: "Fleet", element, update };
}

/**
 * Places a host by the labels that `rackwright import` writes.
 * @param {string} key
 * @param {HostRow} row
 * @param {WindowRow | undefined} window
 * @param {string} rackLabel
 * @returns {Host}
 */
function describe(key, row, window, rackLabel) {
  const [, lifecycle, , , model, labels] = row;
  const { tone, state, note } = standing(row, window);
  const pairs = Object.entries(labels).map((pair) => pair.join("="));
  const text = [key, state, lifecycle, note, model, ...pairs].join(" ").toLowerCase();
  const rack = labels[rackLabel] ?? "";
  const place = rack && [labels.site, labels["rack-row"]].filter(Boolean).join(" / ");
  const unit = Number(labels["rack-unit"]?.match(/\d+/)?.[0] ?? 0);
  return { key, tone, state, note, model, rack, place, unit, text };
}
