// The frame around the pages: login, navigation, theme, and whether all is live.

import { causeOf, currentSession, logIn, logOut, sessionEvents } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { toast } from "./dialog.js";
import { byId, h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { fleetPage } from "./fleet.js";
import { capitalised, dotted, number } from "./format.js";
import { hostPage } from "./host.js";
import { badge, notice } from "./parts.js";
import { isUnderWay, rolloutsPage } from "./rollouts.js";

/**
 * @import {Session} from "./api.js"
 * @import {Context, Page} from "./parts.js"
 */

const THEME = "rackwright.theme";
const THEMES = ["auto", "light", "dark"];

/** Aborted when the session ends. */
let visit = new AbortController();

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  const button = byId("theme");
  button.textContent = `Theme: ${theme}`;
  button.onclick = () => {
    const next = THEMES[THEMES.indexOf(theme) + 1] ?? "auto";
    localStorage.setItem(THEME, next);
    setTheme(next);
  };
}

/** @param {string} id */
function input(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

function showLogin(cause = "") {
  visit.abort();
  document.querySelector("dialog")?.close();
  for (const id of ["page", "losses", "toast"]) byId(id).replaceChildren();
  byId("app").hidden = true;
  byId("login").hidden = false;
  byId("login-error").textContent = capitalised(cause);
  document.title = "Log in · Rackwright";
  input("token").focus();
}

/** @param {string | undefined} token Without one, the session that the browser has goes on. */
async function enter(token) {
  try {
    if (token !== undefined) await logIn(token, input("name").value);
    input("token").value = "";
    const session = await currentSession();
    if (session) run(session);
    else showLogin();
  } catch (error) {
    showLogin(causeOf(error));
  }
}

/** Takes the token out of a login link, and so out of the address bar. */
function takeToken() {
  const token = location.hash.match(/^#token=(.*)/)?.[1];
  if (token !== undefined) history.replaceState(null, "", "#/");
  return token;
}

/**
 * @param {Context} context
 * @returns {Page}
 */
function route(context) {
  const [, section, key] = location.hash.split("/");
  if (section === "hosts" && key) return hostPage(context, key.replace(/%2F/i, "/"));
  if (section === "rollouts") return rolloutsPage(context);
  return section === "approvals" ? approvalsPage(context) : fleetPage(context);
}

/** @param {Feed} feed */
function showNavigation(feed) {
  const section = location.hash.match(/^#\/(rollouts|approvals)/)?.[1] ?? "";
  const underWay = [...feed.rollouts.rows.values()].filter(isUnderWay).length;
  /** @type {[string, string, number][]} */
  const pages = [
    ["", "Fleet", 0],
    ["rollouts", "Rollouts", underWay],
    ["approvals", "Approvals", feed.queue.rows.undecidedCount],
  ];
  const links = pages.map(([path, name, count]) =>
    h(
      "a",
      { href: `#/${path}`, "aria-current": path === section && "page" },
      name,
      count > 0 && h("span", "count", number(count)),
    ),
  );
  render(byId("pages"), links);
}

/** @param {Feed} feed */
function showLiveness(feed) {
  const sources = Object.values(feed.sources);
  const lost = sources.filter((source) => source.state === "lost");
  const causes = new Map(lost.map((source) => [`the ${source.service} service`, source.cause]));
  if (feed.disconnected) causes.set("the dashboard's server", feed.disconnected);
  const losses = Array.from(causes, ([what, cause]) =>
    notice(
      "failed",
      `Lost ${what}, so what it reported may be out of date. Trying again. (${cause})`,
    ),
  );
  render(byId("losses"), losses);
  const allLive = sources.every((source) => source.state === "live");
  const well = allLive ? badge("running", "live") : badge("off", "connecting");
  render(byId("liveness"), causes.size ? badge("failed", "not live") : well);
}

/** @param {Session} session */
function run(session) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const feed = new Feed(update);
  let [viewing, reading] = [new AbortController(), new AbortController()];
  /** @type {Page | undefined} */
  let page;

  function update() {
    if (signal.aborted) return;
    showNavigation(feed);
    showLiveness(feed);
    page?.update();
  }

  function navigate() {
    viewing.abort();
    viewing = new AbortController();
    page = route({ feed, session, closed: AbortSignal.any([signal, viewing.signal]) });
    document.title = `${page.title} · Rackwright`;
    byId("page").replaceChildren(page.element);
    byId("page").focus({ preventScroll: true });
    scrollTo(0, 0);
    update();
  }

  // A hidden tab lets go of its feed: browsers allow few connections, and the server can rest.
  function read() {
    reading.abort();
    reading = new AbortController();
    if (!document.hidden) feed.follow(AbortSignal.any([signal, reading.signal]));
  }

  byId("login").hidden = true;
  byId("app").hidden = false;
  byId("who").textContent = dotted(session.name, session.access);
  addEventListener("hashchange", navigate, { signal });
  document.addEventListener("visibilitychange", read, { signal });
  navigate();
  read();
}

setTheme(localStorage.getItem(THEME) ?? "auto");
sessionEvents.addEventListener("ended", () => showLogin("your session has ended"));
byId("logout").onclick = () =>
  logOut().then(
    () => showLogin(),
    (error) => toast(`You are still logged in: ${causeOf(error)}`),
  );
byId("login").onsubmit = (event) => {
  event.preventDefault();
  enter(input("token").value);
};
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token !== undefined) enter(token);
});
addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
});
enter(takeToken());
