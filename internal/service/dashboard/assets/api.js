// Calls to the HTTP API, and the token that they carry.

const root = new URL("../", document.baseURI);
const tokenKey = `token ${root.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

// ApiError's status is 0 when no reply came.
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let skew = 0;

// serverNow is the time to compare the API's dates with: this computer's clock may be off.
export const serverNow = () => Date.now() + skew;

async function send(method, path, { body, seconds = method === "GET" ? 5 : 60 } = {}) {
  const [headers, sent] = [{}, token.get()];
  if (sent) headers.Authorization = `Bearer ${sent}`;
  if (body) headers["Content-Type"] = "application/json";
  let response, text;
  try {
    // The default cache mode: "no-store" would send Cache-Control, which makes recalc load a value afresh.
    response = await fetch(new URL(path, root), { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(seconds * 1000) });
    text = await response.text();
  } catch {
    throw new ApiError(0, method === "GET" ? "recalc does not answer" : "recalc did not answer, so this may or may not have been done");
  }
  const drift = Date.parse(response.headers.get("Date")) - Date.now();
  skew = Math.abs(drift) > 2000 ? drift : 0; // the header counts whole seconds
  if (response.status === 401 && sent && sent === token.get()) document.dispatchEvent(new Event("unauthenticated"));

  try {
    const { data, error } = JSON.parse(text);
    if (response.ok) return { data, text };
    throw new ApiError(response.status, error.message);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new ApiError(response.status, `something in front of recalc answered with status ${response.status}`);
  }
}

const call = async (...args) => (await send(...args)).data;

export const health = () => call("GET", "health");
export const queues = () => call("GET", "v1/queues");

function segment(id) {
  // Browsers resolve these two as steps in the path, however they are escaped.
  if (id === "." || id === "..") throw new ApiError(400, `a browser cannot ask for the id "${id}"; use recalc inspect`);
  return encodeURIComponent(id);
}

// queue returns the calls for one aggregate.
export function queue(name) {
  const q = `v1/queues/${encodeURIComponent(name)}`;
  const a = `v1/aggregates/${encodeURIComponent(name)}`;
  return {
    ids: (state, cursor, limit) => call("GET", `${q}/ids?${new URLSearchParams({ state, cursor, limit })}`),
    story: async (id) => call("GET", `${q}/ids/${segment(id)}`),
    // The reply's own text, since parsing would round its exact decimals.
    value: async (id) => (await send("GET", `${a}/values/${segment(id)}`, { seconds: 60 })).text,
    enqueue: (id) => call("POST", `${a}/recalculations`, { body: { ids: [id] } }),
    retry: (body) => call("POST", `${q}/dead/retry`, { body }),
    drop: (body) => call("POST", `${q}/dead/drop`, { body }),
    pause: () => call("POST", `${q}/pause`),
    resume: () => call("POST", `${q}/resume`),
    sweep: () => call("POST", `${q}/sweep`),
    settings: () => call("GET", `${q}/settings`),
    override: (body) => call("PATCH", `${q}/settings`, { body }),
    clearOverrides: () => call("DELETE", `${q}/settings`),
  };
}

// newest wraps a fetch so that a slow reply cannot replace a later one.
// show gets (data) or (undefined, error).
export function newest(ask, show) {
  let turn = 0;
  return async () => {
    const mine = ++turn;
    const outcome = await ask().then((data) => [data], (error) => [undefined, error]);
    if (mine === turn) show(...outcome);
  };
}
