// Rollouts with their waves, beside the budgets that they use.

import { post } from "./api.js";
import { confirmOrder } from "./dialog.js";
import { h, render } from "./dom.js";
import { capitalised, count, dotted, naturally, number, relative, shortName } from "./format.js";
import { badge, card, empty, heading, hostLink, live, mark, notice, table, tags } from "./parts.js";

/**
 * @import {BudgetRow, RolloutRow, Tally, Tone, WindowRow} from "./feed.js"
 * @import {Context, Page} from "./parts.js"
 */

/** @type {Record<string, Tone>} */
const PHASES = {
  canary: "working",
  rolling: "working",
  soaking: "working",
  paused: "maintenance",
  blocked: "failed",
  halted: "failed",
  aborted: "off",
  completed: "running",
};

/** @type {Record<string, Tone>} In the order of a progress bar. */
const HOST_PHASES = {
  done: "running",
  skipped: "off",
  working: "maintenance",
  released: "working",
  failed: "failed",
  blocked: "failed",
  pending: "unmanaged",
};

const ORDERS = {
  pause: "No further window opens. Those that are open run to their end.",
  resume: "It goes on, and tries blocked hosts again. Failed ones are left, and no longer count.",
  retry: "It goes on, and tries the hosts that have failed again.",
  abort: "It ends for good, once its open windows have closed. Changed hosts stay changed.",
};

const MOST_WAVES_SHOWN = 12;
const MOST_WINDOWS_SHOWN = 20;

/** @param {RolloutRow} rollout */
export function isUnderWay({ phase }) {
  return phase !== "completed" && phase !== "aborted";
}

/**
 * @param {Context} context
 * @returns {Page}
 */
export function rolloutsPage({ feed, session }) {
  const element = h("div", "");
  function update() {
    const rollouts = [...feed.rollouts.rows].sort(
      ([a, one], [b, other]) => +isUnderWay(other) - +isUnderWay(one) || naturally(a, b),
    );
    const budgets = [...feed.budgets.rows].sort(([a], [b]) => naturally(a, b));
    const windows = [...feed.windows.rows.values()].filter((window) => window.open);
    const steers = session.access === "admin" && feed.rollouts.state === "live";
    render(
      element,
      heading("Rollouts", "Canaries first, then waves, with each node down once"),
      h(
        "div",
        "columns",
        live(
          feed.rollouts,
          rollouts.map(([key, row]) => rollout(shortName(key), row, steers)),
          !rollouts.length &&
            empty("No rollouts", "Preview one with rackwright plan, then apply it."),
        ),
        h(
          "div",
          "stack",
          card(
            "Budgets",
            live(
              feed.budgets,
              budgets.map(([key, row]) => budget(shortName(key), row)),
              !budgets.length && h("p", "hint", "There is no MaintenancePolicy."),
            ),
          ),
          card("Open windows", live(feed.windows, openWindows(windows))),
        ),
      ),
    );
  }
  return { title: "Rollouts", element, update };
}

/**
 * @param {string} name
 * @param {RolloutRow} row
 * @param {boolean} steers
 */
function rollout(name, row, steers) {
  const tone = PHASES[row.phase] ?? "off";
  const facts = dotted(
    count(total(row.counts), "host"),
    row.selector,
    row.started !== null && `started ${relative(row.started)}`,
    row.ended !== null && `ended ${relative(row.ended)}`,
    row.phase === "soaking" && row.soakUntil !== null && `soak ends ${relative(row.soakUntil)}`,
  );
  const counts = Object.entries(HOST_PHASES).map(([phase, tone]) => {
    const hosts = row.counts[phase] ?? 0;
    return hosts > 0 && h("li", "", mark(tone), h("strong", "", number(hosts)), phase);
  });
  const hosts = row.hosts.map((it) => [
    hostLink(it.host),
    badge(HOST_PHASES[it.phase] ?? "off", it.phase),
    it.wave > 0 && String(it.wave),
    it.message,
  ]);
  const orders = steers ? ordersFor(row).map((order) => button(name, order)) : [];
  return h(
    "article",
    { class: "card rollout", id: `rollout:${name}` },
    h(
      "header",
      "",
      h("h2", "", name),
      badge(tone, row.phase || "new"),
      h("div", "actions", orders),
    ),
    h("p", "hint", facts),
    tags(row.changes),
    bar(row.counts),
    h("ul", "counts", counts),
    isUnderWay(row) && notice(tone, row.message),
    row.order && h("p", "hint", `Order: ${row.order}`),
    row.problems.map((problem) => notice("failed", problem)),
    waves(row),
    table(["Host", "State", "Wave", "Detail"], hosts),
  );
}

/** @param {RolloutRow} row */
function waves(row) {
  const last = Math.max(row.waves, row.wave);
  const first = Math.max(1, Math.min(row.wave - 3, last - MOST_WAVES_SHOWN + 1));
  const length = Math.min(MOST_WAVES_SHOWN, last - first + 1);
  const shown = Array.from({ length }, (_, at) => {
    const wave = first + at;
    const tally = row.tallies[wave] ?? {};
    const settled = (tally.done ?? 0) + (tally.skipped ?? 0);
    const progress = total(tally) > 0 && `${number(settled)} of ${number(total(tally))}`;
    return h(
      "li",
      { "aria-current": wave === row.wave && isUnderWay(row) && "step" },
      h("strong", "", wave === 1 ? "Canary" : `Wave ${wave}`),
      bar(tally),
      h(
        "span",
        "hint",
        dotted(progress, !!tally.failed && `${tally.failed} failed`) || "Not begun",
      ),
    );
  });
  const more = last > length && h("li", "hint", `${count(last, "wave")} in all`);
  return h("ol", { class: "waves", "aria-label": "Waves" }, shown, more);
}

/** @param {Tally} tally */
function total(tally) {
  return Object.values(tally).reduce((sum, hosts) => sum + hosts, 0);
}

/**
 * Only repeats the numbers beside it.
 * @param {Tally} tally
 */
function bar(tally) {
  const parts = Object.entries(HOST_PHASES).map(
    ([phase, tone]) =>
      !!tally[phase] && h("i", { "data-tone": tone, style: `flex-grow: ${tally[phase]}` }),
  );
  return h("div", { class: "progress", "aria-hidden": "true" }, parts);
}

/**
 * @param {RolloutRow} row
 * @returns {(keyof typeof ORDERS)[]}
 */
export function ordersFor(row) {
  if (!isUnderWay(row)) return [];
  if (row.phase === "halted") return ["retry", "resume", "abort"];
  if (row.phase === "paused") return ["resume", "abort"];
  // A host whose window was denied stays blocked until then.
  return row.counts.blocked ? ["resume", "pause", "abort"] : ["pause", "abort"];
}

/**
 * @param {string} name
 * @param {keyof typeof ORDERS} order
 */
function button(name, order) {
  const [verb, grave] = [capitalised(order), order === "abort"];
  const onclick = () =>
    confirmOrder({
      verb,
      subject: name,
      effect: ORDERS[order],
      grave,
      outcome: `Told ${name} to ${order}`,
      send: (reason) => post("steer", { name, order, reason }),
    });
  return h(
    "button",
    { type: "button", id: `${order}:${name}`, class: grave && "danger", onclick },
    verb,
  );
}

/**
 * @param {string} name
 * @param {BudgetRow} row
 */
function budget(name, { nodes, used, limit, closed, rules }) {
  const use =
    limit === null ? `${number(used)} down` : `${number(used)} of ${number(limit)} in use`;
  return h(
    "div",
    "budget",
    h("header", "", h("strong", "", name), h("span", "", use)),
    bar({ working: used, pending: Math.max(0, (limit ?? nodes) - used) }),
    h("p", "hint", dotted(count(nodes, "node"), ...rules)),
    notice("maintenance", closed),
  );
}

/** @param {WindowRow[]} windows */
function openWindows(windows) {
  if (!windows.length) return h("p", "hint", "No node is down for maintenance.");
  const lines = windows
    .sort((a, b) => naturally(a.host ?? a.node ?? "", b.host ?? b.node ?? ""))
    .slice(0, MOST_WINDOWS_SHOWN)
    .map(({ host, node, phase, owners }) =>
      h(
        "li",
        "",
        h("div", "", host ? hostLink(host) : node, h("p", "hint", owners.join(", "))),
        badge(phase === "failed" ? "failed" : "maintenance", phase),
      ),
    );
  const more = windows.length - lines.length;
  return h("ul", "windows", lines, more > 0 && h("li", "hint", `and ${number(more)} more`));
}
