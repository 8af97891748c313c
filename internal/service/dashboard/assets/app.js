// Signing in, polling, and choosing the view.

import { countPressesOnce, dismissFailure, turnTo } from "./actions.js";
import * as api from "./api.js";
import { troublesOf } from "./condition.js";
import { byId, setText } from "./dom.js";
import { keepFocus } from "./focus.js";
import * as format from "./format.js";
import * as samples from "./history.js";
import { overview } from "./overview.js";
import { queuePage } from "./queue.js";
import { notAToken, whyRefused } from "./refusal.js";
import { linkTo, place } from "./route.js";

const pollEvery = 1000;

let queues; // the last good answer
let answeredAt;
let view; // {name, element, update(queues)}; name is undefined for the overview
let outage; // the error of the last poll, if it failed
let frozen = false;

function render() {
  if (!queues) return;
  const wanted = place().queue ?? (queues.length === 1 ? queues[0].name : undefined);
  const name = queues.find((q) => q.name === wanted)?.name;
  if (!view || view.name !== name) {
    const navigated = Boolean(view);
    turnTo(name);
    view = { name, ...(name ? queuePage(name, queues.length > 1) : overview()) };
    byId("view").replaceChildren(view.element);
    if (navigated) view.element.querySelector("h1").focus();
  }
  showConnection();
  return view.update(queues);
}

// A queue's page has only its own trouble in the title. The overview has any queue's, with its name.
function title() {
  if (outage) return ["⚠ No answer"];
  const troubled = queues?.find((q) => (!view.name || q.name === view.name) && troublesOf(q).length);
  return troubled ? [`⚠ ${troublesOf(troubled)[0].label}`, troubled.name] : [view?.name];
}

// showConnection says whether the page is live, and if not, why and since when.
function showConnection() {
  const why = [outage && `${format.capital(outage.message)}.`, frozen && "Updates are stopped."].filter(Boolean);
  byId("outage").hidden = why.length === 0;
  byId("outage").className = `banner ${outage ? "bad" : "warn"}`;
  setText(byId("outage"), [...why, queues && `The figures below are from ${format.clock(answeredAt)}.`].filter(Boolean).join(" "));
  document.body.classList.toggle("stale", Boolean(outage));
  document.body.classList.toggle("frozen", frozen);
  setText(byId("live"), frozen ? "Frozen" : outage ? "Retrying" : "Live");
  document.title = [...title(), "recalc"].filter(Boolean).join(" · ");
}

let rendering;

const refresh = api.newest(api.queues, (answer, error) => {
  if (!api.token.get()) return;
  if (error?.status === 403) return signOut(format.capital(error.message));
  if (outage && !error) dismissFailure();
  outage = error;
  if (error) return showConnection();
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
  queues = view = outage = undefined;
  frozen = false;
  turnTo();
  showConnection();
  byId("view").replaceChildren();
  byId("sign-in").hidden = signedIn;
  byId("live").hidden = byId("sign-out").hidden = !signedIn;
  setText(byId("sign-in-error"), message);
  if (!signedIn) byId("token").focus();
}

function signIn(pasted) {
  const token = pasted.trim().replace(/^Bearer\s+/i, "");
  if (!/^[\w.=-]+$/.test(token)) return signOut(notAToken);
  api.token.set(token);
  showSession();
  refresh();
}

function signOut(message) {
  api.token.forget();
  samples.forget();
  showSession(message);
}

// During an outage the button reads "Retrying", and a press tries again at once.
function pressLive() {
  frozen = !frozen && !outage;
  showConnection();
  if (!frozen) refresh();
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
byId("live").onclick = pressLive;
byId("sign-out").onclick = () => signOut();
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("token").value);
  event.target.reset();
};
addEventListener("hashchange", follow);
document.addEventListener("acted", () => api.token.get() && refresh());
document.addEventListener("unauthenticated", () => signOut(whyRefused(api.token.get())));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type]), #token") || !byId("lookup")) return;
  event.preventDefault();
  byId("lookup").focus();
  byId("lookup").select();
});

countPressesOnce();
keepFocus();
setTheme(localStorage.getItem("theme") ?? "auto");
showSession();
follow();
poll();
api.health().then(({ service, cache }) => {
  setText(byId("service"), service);
  byId("embedded").hidden = cache.store !== "memory";
}, () => {}); // only the header's caption is lost, and polling reports the outage
