// The live tables, kept current from the server's feed. The shapes are those of src/feed.

import { causeOf, request } from "./api.js";

/**
 * @typedef {"running" | "available" | "working" | "maintenance" | "failed" | "off" | "unmanaged"} Tone
 * @typedef {[tone: Tone, state: string, poweredOn: boolean, note: string, model: string,
 *   labels: Record<string, string>]} HostRow
 * @typedef {{host: string | null, node: string | null, open: boolean, phase: string,
 *   message: string, owners: string[]}} WindowRow
 * @typedef {{nodes: number, used: number, limit: number | null, closed: string,
 *   rules: string[]}} BudgetRow
 * @typedef {Record<string, number>} Tally
 * @typedef {{phase: string, message: string, problems: string[], order: string, changes: string[],
 *   selector: string, wave: number, waves: number, tallies: Record<string, Tally>, counts: Tally,
 *   hosts: {host: string, phase: string, wave: number, message: string}[],
 *   started: number | null, ended: number | null, soakUntil: number | null}} RolloutRow
 * @typedef {{namespace: string, name: string, uid: string, owner: string, reason: string,
 *   message: string, filed: number | null, drains: boolean, reboots: boolean,
 *   carried: boolean}} Claim
 * @typedef {{host: string | null, node: string | null, claims: Claim[]}} QueueRow
 * @typedef {{undecided: QueueRow[], undecidedCount: number, waiting: QueueRow[],
 *   waitingCount: number}} Queue
 * @typedef {{lost?: string, all?: object, changed?: object, queue?: Queue}} Update
 */

/** Three missed heartbeats. */
const SILENCE_MS = 16_000;
const RETRY_MS = 1500;

export class Source {
  /** @type {"connecting" | "live" | "lost"} */
  state = "connecting";
  cause = "";
  /** Whether there is anything to show, however old. */
  loaded = false;

  /** @param {string} service */
  constructor(service) {
    this.service = service;
  }

  /** @param {Update} update */
  apply(update) {
    this.cause = update.lost ?? "";
    if ("lost" in update) this.state = "lost";
    else this.state = "connecting" in update ? "connecting" : "live";
    this.loaded ||= this.state === "live";
  }
}

/** @template Row */
class Table extends Source {
  /** @type {Map<string, Row>} */
  rows = new Map();

  /** @param {Update} update */
  apply(update) {
    super.apply(update);
    if (update.all) this.rows.clear();
    for (const [key, row] of Object.entries(update.all ?? update.changed ?? {})) {
      if (row) this.rows.set(key, row);
      else this.rows.delete(key);
    }
  }
}

class QueueSource extends Source {
  /** @type {Queue} */
  rows = { undecided: [], undecidedCount: 0, waiting: [], waitingCount: 0 };

  /** @param {Update} update */
  apply(update) {
    super.apply(update);
    this.rows = update.queue ?? this.rows;
  }
}

export class Feed {
  /** @type {Table<HostRow>} */
  hosts = new Table("inventory");
  /** @type {Table<WindowRow>} */
  windows = new Table("maintenance");
  /** @type {Table<BudgetRow>} */
  budgets = new Table("maintenance");
  /** @type {Table<RolloutRow>} */
  rollouts = new Table("rollout");
  queue = new QueueSource("maintenance");
  /** Why the dashboard's own server cannot be heard, if it cannot. */
  disconnected = "";
  #changed;

  /** @param {() => void} changed Also called with each heartbeat, which keeps times fresh. */
  constructor(changed) {
    this.#changed = changed;
  }

  /** @returns {Record<string, Source>} */
  get sources() {
    const { hosts, windows, budgets, rollouts, queue } = this;
    return { hosts, windows, budgets, rollouts, queue };
  }

  /** The open window of each host that has one. */
  windowsByHost() {
    return new Map(
      [...this.windows.rows.values()].filter((it) => it.open).map((it) => [it.host, it]),
    );
  }

  /** @param {AbortSignal} stop */
  async follow(stop) {
    while (!stop.aborted) {
      const cause = await this.#read(stop).then(() => "it closed the connection", causeOf);
      for (const source of Object.values(this.sources)) source.state = "connecting";
      this.disconnected = stop.aborted ? "" : cause;
      this.#changed();
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }

  /** @param {AbortSignal} stop */
  async #read(stop) {
    const silence = new AbortController();
    const watch = () =>
      setTimeout(() => silence.abort(new Error("it has gone silent")), SILENCE_MS);
    let watchdog = watch();
    try {
      const reply = await request("feed", { signal: AbortSignal.any([stop, silence.signal]) });
      const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
        clearTimeout(watchdog);
        watchdog = watch();
        const lines = chunk.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        for (const line of lines) this.#apply(JSON.parse(line));
      }
    } finally {
      clearTimeout(watchdog);
    }
  }

  /** @param {Record<string, Update>} updates */
  #apply(updates) {
    this.disconnected = "";
    for (const [name, update] of Object.entries(updates)) this.sources[name]?.apply(update);
    this.#changed();
  }
}
