// One host: its hardware, firmware, virtual functions and timeline.

import { causeOf, request } from "./api.js";
import { h, render } from "./dom.js";
import { capitalised, clock, count, dotted, shortName, size } from "./format.js";
import {
  badge,
  card,
  code,
  empty,
  heading,
  live,
  notice,
  standing,
  table,
  tags,
  time,
} from "./parts.js";

/**
 * @import {Child} from "./dom.js"
 * @import {Context, Page} from "./parts.js"
 */
/**
 * @template T
 * @typedef {{known?: T, unknown?: string}} Section Neither means absent.
 */
/**
 * @typedef {{vendor: string, model: string, serial: string, cpu: string, threads: number,
 *   arch: string, memoryMebibytes: number, gpus: string[],
 *   disks: {name: string, model: string, bytes: number, type: string, serial: string}[],
 *   nics: {name: string, mac: string, ip: string, gbps: number}[]}} Hardware
 * @typedef {{description: string, health: string, warnings: string[],
 *   hardware: Hardware | null}} Inventory
 * @typedef {{activity: string, failure: string, unreachable: string, components: {name: string,
 *   version: string, initial: string, flashed: number | null}[]}} Firmware
 * @typedef {{settings: Record<string, string>, drift: string[][]}} Bios
 * @typedef {{name: string, address: string, driver: string, count: number, capacity: number,
 *   vfs: {id: number, address: string, name: string, driver: string, mac: string}[]}} Port
 * @typedef {{node: string, activity: string, failure: string, ports: Port[]}} Network
 * @typedef {{time: number | null, service: string, reason: string, message: string}} Happening
 * @typedef {{happenings: Happening[], waits: Happening[], gaps: string[]}} Timeline
 * @typedef {{inventory: Section<Inventory>, firmware: Section<Firmware>, bios: Section<Bios>,
 *   network: Section<Network>, timeline: Section<Timeline>}} Details
 */

const REFRESH_MS = 2000;

/**
 * @param {Context} context
 * @param {string} key
 * @returns {Page}
 */
export function hostPage({ feed, closed }, key) {
  const element = h("div", "stack");
  /** @type {Details | undefined} */
  let details;
  let failure = "";

  function update() {
    const row = feed.hosts.rows.get(key);
    const now = row && standing(row, feed.windowsByHost().get(key));
    const inventory = details?.inventory.known;
    const facts = dotted(
      row?.[4],
      row && (row[2] ? "powered on" : "powered off"),
      inventory?.description,
    );
    render(
      element,
      h("a", { href: "#/", class: "back" }, "← Fleet"),
      live(
        feed.hosts,
        heading(shortName(key), facts, now && badge(now.tone, now.state)),
        row ? tags(Object.entries(row[5]).map((pair) => pair.join("="))) : empty("No such host"),
        now && notice(now.tone, now.note),
        (inventory?.warnings ?? []).map((warning) => notice("maintenance", warning)),
      ),
      h("div", "", notice("failed", failure && `These details are not current: ${failure}`)),
      row && details && h("div", failure ? "columns stale" : "columns", columns(details)),
    );
  }

  async function refresh() {
    const [namespace = "", name = ""] = key.split("/");
    const path = `host?${new URLSearchParams({ namespace, name })}`;
    while (!closed.aborted) {
      try {
        if (!document.hidden) details = await (await request(path, { signal: closed })).json();
        failure = "";
      } catch (error) {
        failure = causeOf(error);
      }
      update();
      await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    }
  }

  refresh();
  return { title: shortName(key), element, update };
}

/** @param {Details} details */
function columns(details) {
  return [
    h(
      "div",
      "stack",
      section("Hardware", details.inventory, hardware),
      section("Firmware", details.firmware, firmware),
      section("BIOS settings", details.bios, bios),
      section("Virtual functions", details.network, network, "It has no SR-IOV node."),
    ),
    section("Timeline", details.timeline, timeline),
  ];
}

/**
 * @template T
 * @param {string} title
 * @param {Section<T>} section
 * @param {(known: T) => Child[]} show
 */
function section(title, { known, unknown }, show, absent = "Nothing is recorded.") {
  if (known) return card(title, show(known));
  return card(title, unknown ? notice("failed", `Unknown: ${unknown}`) : h("p", "hint", absent));
}

/** @param {Inventory} inventory */
function hardware({ hardware: it, health }) {
  if (!it) return [h("p", "hint", "It has not been inspected.")];
  const facts = Object.entries({
    System: `${it.vendor} ${it.model}`.trim(),
    Serial: it.serial,
    "BMC health": health === "ok" ? "OK" : capitalised(health),
    Processor: dotted(it.cpu, it.threads > 0 && count(it.threads, "thread"), it.arch),
    Memory: it.memoryMebibytes > 0 && size(it.memoryMebibytes * 2 ** 20),
    GPUs: it.gpus.join(", "),
  }).filter(([, value]) => value);
  return [
    h(
      "dl",
      "facts",
      ...facts.map(([name, value]) => h("div", "", h("dt", "", name), h("dd", "", value))),
    ),
    table(
      ["Disk", "Model", "Type", "Size", "Serial"],
      it.disks.map((d) => [
        code(d.name),
        d.model,
        d.type.toUpperCase(),
        size(d.bytes),
        code(d.serial),
      ]),
    ),
    table(
      ["NIC", "MAC", "Address", "Speed"],
      it.nics.map((n) => [code(n.name), code(n.mac), code(n.ip), n.gbps > 0 && `${n.gbps} Gb/s`]),
    ),
  ];
}

/** @param {Firmware} report */
function firmware({ activity, failure, unreachable, components }) {
  return [
    notice("failed", failure),
    notice("failed", unreachable && `Last known versions: ${unreachable}`),
    notice("working", activity),
    table(
      ["Component", "Version", "First seen", "Flashed"],
      components.map((it) => [
        it.name,
        code(it.version),
        code(it.initial),
        it.flashed ? time(it.flashed) : "",
      ]),
    ) || h("p", "hint", "No version has been read."),
  ];
}

/** @param {Bios} report */
function bios({ settings, drift }) {
  const all = Object.entries(settings).map(([name, value]) => [name, code(value)]);
  const summary = h("summary", "", `${count(all.length, "setting")} in effect`);
  return [
    table(["Not as wanted", "Is", "Should be"], drift),
    h("details", { id: "settings" }, summary, table(["Setting", "Value"], all)),
  ];
}

/** @param {Network} node */
function network({ node, activity, failure, ports }) {
  const shown = ports.map((port) =>
    h(
      "details",
      { id: `port:${port.address}` },
      h(
        "summary",
        "",
        h("strong", "", port.name),
        ` ${port.count} of ${count(port.capacity, "VF")} `,
        h("span", "hint", dotted(port.address, port.driver)),
      ),
      table(
        ["VF", "Address", "Interface", "Driver", "MAC"],
        port.vfs.map((vf) => [
          String(vf.id),
          code(vf.address),
          code(vf.name),
          vf.driver,
          code(vf.mac),
        ]),
      ) || h("p", "hint", "It has none."),
    ),
  );
  const none = !ports.length && h("p", "hint", `Node ${node} has reported no SR-IOV NIC.`);
  return [notice("failed", failure), notice("working", activity), none, ...shown];
}

/** @param {Timeline} timeline */
function timeline({ happenings, waits, gaps }) {
  const lines = happenings
    .toReversed()
    .map((it) =>
      h(
        "li",
        "",
        h("strong", "", it.reason.replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, " ")),
        h("p", "", it.message),
        h("p", "hint", dotted(it.service, it.time !== null && clock(it.time))),
      ),
    );
  return [
    ...gaps.map((gap) => notice("failed", `Incomplete: ${gap}`)),
    ...waits.map((wait) => notice("working", `${wait.message} (${wait.service})`)),
    lines.length ? h("ol", "timeline", lines) : h("p", "hint", "Nothing has happened yet."),
  ];
}
