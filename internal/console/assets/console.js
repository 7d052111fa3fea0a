// Runs passkey ceremonies and keeps pages current. Everything shown is rendered
// by the server; this file builds no markup.

export async function post(url, body) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!answer) throw new Error("Countersign did not answer. Reload the page to see where things stand.");
  if (!answer.error) return answer;
  const { kind, message, trace_id } = answer.error;
  throw new Error(trace_id ? `${message} (Trace id ${trace_id})` : message, { cause: kind });
}

// A submit button picks one of these with data-authenticator.
export const authenticators = {
  async browser(create, options) {
    if (!window.PublicKeyCredential?.parseRequestOptionsFromJSON) {
      throw new Error("This browser cannot use passkeys here. Open the page in a current version of Edge, Chrome, Firefox or Safari.");
    }
    const credential = await (create
      ? navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) })
      : navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }));
    return credential.toJSON();
  },
};

// A form picks one of these with data-ceremony.
export const ceremonies = {
  async decide(form, { spoke_to, ...fields }, authenticate) {
    const { digest, callBack } = form.closest("[data-digest]").dataset;
    if (spoke_to) fields.call_back = { number: callBack, spoke_to };
    const { ceremony, options } = await post(`${form.action}/challenge`, { digest, ...fields });
    await post(`${form.action}/decision`, { ceremony, response: await authenticate(false, options) });
    await showResult();
  },
  async stop(form, { reason }) {
    await post(form.action, { reason });
    await showResult();
  },
  // The form for a new freeze has a field for each scope's value.
  async operate(form, fields) {
    const { scope, value = fields[scope], writes_only, reason } = fields;
    await post(form.action, { scope, value, writes_only: Boolean(writes_only), reason });
    location.assign(location.pathname);
  },
};

const explanations = {
  NotAllowedError: "Nothing was signed. The prompt was closed or timed out, or this device holds none of your passkeys.",
  InvalidStateError: "This device already holds one of your passkeys.",
};

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const ceremony = ceremonies[form.dataset.ceremony];
  if (!ceremony) return;
  event.preventDefault();
  const alert = form.querySelector("[role=alert]");
  const setBusy = (busy) => form.querySelectorAll("button").forEach((button) => (button.disabled = busy));
  alert.hidden = true;
  setBusy(true);
  try {
    await ceremony(form, Object.fromEntries(new FormData(form)), authenticators[event.submitter?.dataset.authenticator ?? "browser"]);
  } catch (error) {
    alert.textContent = explanations[error.name] ?? error.message;
    alert.hidden = false;
  } finally {
    setBusy(false);
  }
});

// A data-live region is replaced only when the server's version of it changes,
// so a half-typed reason survives. The signed content is never such a region.
const regions = (page) => [...page.querySelectorAll("[data-live]")];
const served = new Map(regions(document).map((region) => [region.id, region.innerHTML]));
const main = document.querySelector("main");
let timer;
let latest = 0;
let quietTurns = 0;

// Signing out, or in as another, ends this page's session before the next page has come. A reload
// would then undo the reader's click, so it waits. It is not dropped, since a download also counts as leaving.
let leftAt = 0;
addEventListener("beforeunload", () => (leftAt = Date.now()));

function reload() {
  setTimeout(() => location.reload(), Math.max(0, leftAt + 10_000 - Date.now()));
}

async function showResult() {
  await refresh();
  schedule();
  scrollTo({ top: 0 });
}

async function refresh() {
  const turn = ++latest;
  const response = await fetch(location.href, { redirect: "manual" }).catch(() => null);
  // The session has ended, and reloading leads through sign-in; or the page is no longer for this reader.
  if (response?.type === "opaqueredirect" || [403, 404].includes(response?.status)) return reload();
  const html = response?.ok && (await response.text().catch(() => null));
  if (html && turn === latest) update(new DOMParser().parseFromString(html, "text/html"));
}

function update(page) {
  const fresh = regions(page);
  if (fresh.length !== served.size) return reload();
  Object.assign(main.dataset, page.querySelector("main").dataset);
  clockAhead = main.dataset.now - Date.now();
  for (const region of fresh) {
    if (served.get(region.id) === region.innerHTML) continue;
    served.set(region.id, region.innerHTML);
    const shown = document.getElementById(region.id);
    const link = shown.contains(document.activeElement) && document.activeElement.href;
    shown.replaceChildren(...region.childNodes);
    if (link) [...shown.querySelectorAll("a")].find(({ href }) => href === link)?.focus({ preventScroll: true });
    if (shown.dataset.state !== region.dataset.state) quietTurns = 0;
    Object.assign(shown.dataset, region.dataset);
    localiseTimes(shown);
  }
}

// Reading a page leaves an audit record. Asking for its pulse does not, so the
// page is read again only when that has changed.
async function look() {
  const { watch, proposal } = main.dataset;
  const offline = document.getElementById("offline");
  try {
    const { pulse } = await post(watch, { proposal });
    offline.hidden = true;
    if (pulse !== main.dataset.pulse) await refresh();
  } catch (error) {
    if (["unauthenticated", "forbidden"].includes(error.cause)) return reload();
    offline.hidden = false;
  }
  schedule();
}

function schedule() {
  clearTimeout(timer);
  if (!main.dataset.watch) return;
  const first = Number(document.querySelector("[data-refresh]")?.dataset.refresh) || 1000;
  timer = setTimeout(() => document.hidden || look(), Math.min(first * 1.25 ** quietTurns++, 4000));
}

// Deadlines are the server's, so they are counted on its clock.
let clockAhead = main.dataset.now - Date.now();

function timeLeft(milliseconds) {
  const minutes = Math.floor(milliseconds / 60_000);
  if (milliseconds <= 0) return "no time left";
  if (minutes < 1) return `${Math.floor(milliseconds / 1000)} s left`;
  if (minutes < 120) return `${minutes} min left`;
  if (minutes < 72 * 60) return `${Math.floor(minutes / 60)} hours left`;
  return `${Math.floor(minutes / (24 * 60))} days left`;
}

function countDown() {
  for (const element of document.querySelectorAll("[data-deadline]")) {
    const left = element.dataset.deadline - Date.now() - clockAhead;
    if (element.textContent !== timeLeft(left)) element.textContent = timeLeft(left);
    element.classList.toggle("urgent", left < 5 * 60_000);
  }
}

const timeFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

function localiseTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = timeFormat.format(new Date(time.dateTime));
  }
}

document.addEventListener("visibilitychange", () => main.dataset.watch && !document.hidden && look());
localiseTimes(document);
countDown();
setInterval(countDown, 1000);
schedule();
