// Signing in, polling, and choosing the view.

import * as api from "./api.js";
import { conditionOf } from "./condition.js";
import { byId, setText } from "./dom.js";
import * as format from "./format.js";
import * as samples from "./history.js";
import { overview } from "./overview.js";
import { queuePage } from "./queue.js";
import { linkTo, place } from "./route.js";

const pollEvery = 1000;

let queues; // the last good answer
let answeredAt;
let view; // {name, element, update(queues)}; name is undefined for the overview
let frozen = false;

function render() {
  if (!queues) return;
  const name = queues.length === 1 ? queues[0].name : queues.find((q) => q.name === place().queue)?.name;
  if (!view || view.name !== name) {
    const navigated = Boolean(view);
    view = { name, ...(name ? queuePage(name, queues.length > 1) : overview()) };
    byId("view").replaceChildren(view.element);
    if (navigated) view.element.querySelector("h1").focus();
  }
  const trouble = queues.map(conditionOf).find((condition) => condition.advice);
  document.title = [trouble && `⚠ ${trouble.label}`, name, "recalc"].filter(Boolean).join(" · ");
  return view.update(queues);
}

function showOutage(error) {
  byId("outage").hidden = !error;
  document.body.classList.toggle("stale", Boolean(error));
  setText(byId("live"), frozen ? "Frozen" : error ? "Retrying" : "Live");
  if (!error) return;
  document.title = "⚠ No answer · recalc";
  setText(byId("outage"), `${format.capital(error.message)}.${queues ? ` The figures below are from ${format.clock(answeredAt)}.` : ""}`);
}

let rendering;

const refresh = api.newest(api.queues, (answer, error) => {
  if (!api.token.get()) return;
  if (error?.status === 401 || error?.status === 403) return signOut(format.capital(error.message));
  showOutage(error);
  if (error) return;
  [queues, answeredAt] = [answer, Date.now()];
  samples.record(queues);
  rendering = render();
});

// The next poll waits for all of this one, so a slow server never gets a growing pile of requests.
async function poll() {
  try {
    if (api.token.get() && !frozen) await refresh().then(() => rendering);
  } finally {
    setTimeout(poll, pollEvery);
  }
}

function showSession(message = "") {
  const signedIn = Boolean(api.token.get());
  queues = view = undefined;
  setFrozen(false);
  byId("view").replaceChildren();
  byId("sign-in").hidden = signedIn;
  byId("live").hidden = byId("sign-out").hidden = !signedIn;
  setText(byId("sign-in-error"), message);
  document.title = "recalc";
  if (!signedIn) byId("token").focus();
}

function signIn(pasted) {
  const token = pasted.trim().replace(/^Bearer\s+/i, "");
  if (!/^[\w.=-]+$/.test(token)) return signOut("That is not a token. One has three parts joined by dots, and no spaces or quotes.");
  api.token.set(token);
  showSession();
  refresh();
}

function signOut(message) {
  api.token.forget();
  samples.forget();
  showSession(message);
}

function setFrozen(value) {
  frozen = value;
  document.body.classList.toggle("frozen", frozen);
  showOutage();
}

// A link may carry a token. It leaves the address bar before anyone copies that.
function follow() {
  const { token, ...rest } = place();
  if (token === undefined) return render();
  history.replaceState(null, "", linkTo(rest));
  signIn(token);
}

const themes = ["auto", "light", "dark"];

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  setText(byId("theme"), `Theme: ${theme}`);
  localStorage.setItem("theme", theme);
}

byId("theme").onclick = () => setTheme(themes[(themes.indexOf(localStorage.getItem("theme")) + 1) % themes.length]);
byId("live").onclick = () => setFrozen(!frozen);
byId("sign-out").onclick = () => signOut();
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("token").value);
  event.target.reset();
};
addEventListener("hashchange", follow);
document.addEventListener("acted", refresh);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("#lookup, #token") || !byId("lookup")) return;
  event.preventDefault();
  byId("lookup").focus();
  byId("lookup").select();
});

setTheme(localStorage.getItem("theme") ?? "auto");
showSession();
follow();
poll();
api.health().then(({ service, cache }) => {
  setText(byId("service"), service);
  byId("embedded").hidden = cache.store !== "memory";
}, () => {}); // only the header's caption is lost, and polling reports the outage
