// The queue: what needs a person's approval, and what waits for something else.

import { post } from "./api.js";
import { confirmOrder } from "./dialog.js";
import { h, render } from "./dom.js";
import { dotted, number, shortName } from "./format.js";
import { card, empty, heading, hostLink, live, table, tags, time } from "./parts.js";

/**
 * @import {QueueRow} from "./feed.js"
 * @import {Context, Page} from "./parts.js"
 */

/**
 * @param {Context} context
 * @returns {Page}
 */
export function approvalsPage({ feed, session }) {
  const element = h("div", "");
  const isAdmin = session.access === "admin";
  const subtitle = isAdmin
    ? "An approved window opens once its budgets have room"
    : "You are a viewer. Approving and denying need the admin token.";
  function update() {
    const { undecided, undecidedCount, waiting, waitingCount } = feed.queue.rows;
    const decides = isAdmin && feed.queue.state === "live";
    const requests = undecided.map((row) => request(row, decides));
    const others = waiting.map((row) => [
      target(row),
      row.claims.map((claim) => claim.owner).join(", "),
      row.claims[0]?.message,
      filed(row),
    ]);
    render(
      element,
      heading("Approvals", subtitle),
      live(
        feed.queue,
        requests.length
          ? card(title("Needs approval", undecided, undecidedCount), h("ul", "requests", requests))
          : empty(
              "Nothing needs approval",
              "Claims come here under a policy with approval: Manual.",
            ),
        others.length > 0 &&
          card(
            title("Also queued", waiting, waitingCount),
            table(["Node or host", "Claims", "Status", "Filed"], others),
          ),
      ),
    );
  }
  return { title: "Approvals", element, update };
}

/**
 * @param {string} text
 * @param {QueueRow[]} shown
 * @param {number} total
 */
function title(text, shown, total) {
  const part = shown.length < total ? `the oldest ${shown.length} of ` : "";
  return dotted(text, `${part}${number(total)}`);
}

/** @param {QueueRow} row */
function target({ host, node }) {
  return host ? hostLink(host) : node;
}

/** @param {QueueRow} row */
function filed({ claims }) {
  return claims[0]?.filed ? time(claims[0].filed) : null;
}

/** @param {QueueRow} row */
function disruption({ claims }) {
  const drains = claims.some((claim) => claim.drains) ? ["drain"] : [];
  return claims.some((claim) => claim.reboots) ? [...drains, "reboot"] : drains;
}

/**
 * @param {QueueRow} row
 * @param {boolean} decides
 */
function request(row, decides) {
  const claims = row.claims.map(({ owner, reason, carried }) =>
    h(
      "li",
      carried ? "carried" : "",
      h("strong", "", owner),
      h("span", "", reason && ` · ${reason}`),
    ),
  );
  return h(
    "li",
    { id: `request:${row.claims[0]?.uid}` },
    h("div", "", h("strong", "", target(row)), h("p", "hint", filed(row))),
    h("ul", "claims", claims),
    tags(disruption(row)),
    h("div", "actions", decides ? [button(row, "approve"), button(row, "deny")] : []),
  );
}

/**
 * @param {QueueRow} row
 * @param {"approve" | "deny"} decision
 */
function button(row, decision) {
  const name = row.host ? shortName(row.host) : (row.node ?? "");
  const owners = row.claims.map((claim) => claim.owner).join(", ");
  const grave = decision === "deny";
  const verb = grave ? "Deny" : "Approve";
  const steps = disruption(row).map((step) => `${step}ed`);
  const effect = steps.length ? `It will be ${steps.join(" and ")}` : "It will be worked on";
  const onclick = () =>
    confirmOrder({
      verb,
      subject: `the window on ${name}`,
      effect: grave ? `This turns down the work of ${owners}.` : `${effect}, for ${owners}.`,
      grave,
      outcome: `${grave ? "Denied" : "Approved"} the window on ${name}`,
      send: (reason) => post(decision, { claims: row.claims.filter((it) => !it.carried), reason }),
    });
  const id = `${decision}:${row.claims[0]?.uid}`;
  const label = `${verb} ${name}`;
  return h(
    "button",
    { type: "button", id, "aria-label": label, class: grave ? "danger" : "primary", onclick },
    verb,
  );
}
