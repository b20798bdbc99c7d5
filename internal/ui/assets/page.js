// Keeps the page current, and adds what forms and links cannot do alone. Every page works without it.

const main = document.getElementById("main");

// Patching

// patch makes an element like another while keeping its nodes, and with them focus, scroll and typed text.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A confirmation stays as it was read, so that nobody confirms what has changed under their eyes.
  if (old.isEqualNode(fresh) || old.hasAttribute("data-frozen")) return;
  const visitors = (name) => name === "open" && old.localName === "details";
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !visitors(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !visitors(name)) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// patchChildren pairs children by id, and those without one in order.
function patchChildren(parent, fresh) {
  const identity = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const spare = Map.groupBy([...parent.childNodes], identity);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [old, node] of pairs) {
    if (old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old) patch(old, node);
  }
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("main");
  const focused = document.activeElement;
  showAges(fresh);
  patch(main, fresh);
  document.title = main.dataset.title;
  // A node that was moved has lost the focus.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  for (const select of main.querySelectorAll("select[data-follow]:not(:focus)")) {
    select.value = select.querySelector("[selected]")?.value;
  }
}

// Ages

const relative = new Intl.RelativeTimeFormat("en");
const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

function showAges(root) {
  for (const time of root.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? units.at(-1);
    const text = Math.abs(seconds) < 10 ? "just now" : relative.format(-Math.trunc(seconds / size), unit);
    if (time.textContent !== text) time.textContent = text;
  }
}

showAges(document);
setInterval(showAges, 5000, document);

// The stream

const longestSilence = 35000;
let stream, timer;

function setConnected(connected) {
  document.body.dataset.connected = connected;
  document.getElementById("offline").hidden = connected;
  document.getElementById("pulse").hidden = !connected;
}

function disconnect() {
  stream?.close();
  clearTimeout(timer);
}

function lost() {
  disconnect();
  setConnected(false);
  timer = setTimeout(connect, 2000);
}

function heard() {
  setConnected(true);
  clearTimeout(timer);
  timer = setTimeout(lost, longestSilence);
}

// A hidden tab gives up its stream, because a browser opens only six connections to a host.
function connect() {
  disconnect();
  if (document.hidden || !("live" in document.body.dataset)) return;
  timer = setTimeout(lost, longestSilence);
  stream = new EventSource(location.pathname + location.search);
  stream.addEventListener("page", (event) => {
    show(JSON.parse(event.data));
    heard();
  });
  stream.addEventListener("beat", heard);
  stream.addEventListener("renew", connect);
  stream.addEventListener("reload", () => {
    disconnect();
    location.reload();
  });
  stream.addEventListener("error", lost);
}

document.addEventListener("visibilitychange", connect);
addEventListener("pagehide", disconnect);
addEventListener("pageshow", (event) => event.persisted && connect());
connect();

// Signing out leads to the sign-in page, which has the other tabs load again. They may be hidden, or stream from another replica.

const session = new BroadcastChannel("session");
if (document.getElementById("token")) session.postMessage("ended");
if (document.querySelector(".who form")) session.addEventListener("message", () => location.replace(location.pathname + location.search));

// Filters and pages change the address, and the stream brings the content.

function go(address) {
  history.replaceState(null, "", address);
  connect();
}

let typing;

function filter(form) {
  clearTimeout(typing);
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  go(location.pathname + (query.size ? `?${query}` : ""));
}

document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[data-filter]")) return;
  clearTimeout(typing);
  typing = setTimeout(filter, 200, form);
});

document.addEventListener("change", ({ target: { form } }) => form?.matches("[data-reload]") && form.submit());

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-filter]")) return;
  event.preventDefault();
  filter(event.target);
});

async function copy(button) {
  const text = button.parentElement.querySelector("pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // Without TLS there is no clipboard to write to.
    getSelection().selectAllChildren(text);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-dismiss]")) target.parentElement.remove();
  if (target.matches("a[data-in-place]") && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(target.href);
  }
});

// Keys

const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

// neighbour returns the grid's next link in a direction.
function neighbour(cell, [down, right]) {
  const { rows } = cell.closest("table");
  for (let row = cell.parentElement.rowIndex, column = cell.cellIndex; cell; ) {
    cell = rows[(row += down)]?.cells[(column += right)];
    const link = cell?.querySelector("a");
    if (link) return link;
  }
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const cell = target.closest("[data-grid] :is(td, th)");
  let next;
  if (cell && steps[key]) next = neighbour(cell, steps[key]);
  if (key === "/" && !target.matches("input, select")) next = document.getElementById("search");
  if (key === "Escape") document.querySelector("[data-cancel]")?.click();
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
