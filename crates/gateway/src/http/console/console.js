// Keeps a page up to date. Nothing on it ever moves: new requests go at the end, and an answered
// one keeps its place and its size. Every page also works without this.

const POLL_MS = 2000;
// A click that was meant for the empty space must not land on a new button.
const ARMING_MS = 800;

const header = document.querySelector(".top");
const inbox = document.querySelector("#inbox");
const connection = document.querySelector("#connection");
const title = document.title;
const pendingCards = () => [...document.querySelectorAll(".request[data-pending]")];

async function ask(url, options) {
  const response = await fetch(url, { ...options, headers: { Accept: "application/json" } });
  const body = await response.json();
  if (response.ok) return body;
  const message = [`${body.error}.`, body.detail, body.hint].filter(Boolean).join(" ");
  throw Object.assign(new Error(message), { status: response.status });
}

function timeLeft(milliseconds) {
  const minutes = Math.floor(milliseconds / 60000);
  if (milliseconds <= 0) return "expired";
  if (minutes < 1) return "under 1 min left";
  if (minutes < 60) return `${minutes} min left`;
  if (minutes < 2880) return `${Math.floor(minutes / 60)} h ${minutes % 60} min left`;
  return `${Math.floor(minutes / 1440)} days left`;
}

// Shows how a request ended where its buttons were. A half-typed note stays where it is.
function close(card, words, tone) {
  if (!card.hasAttribute("data-pending")) return;
  card.removeAttribute("data-pending");
  card.classList.add("closed");
  const footer = card.querySelector("footer");
  const hadFocus = document.activeElement.matches("button") && footer.contains(document.activeElement);
  const result = Object.assign(document.createElement("a"), {
    className: `result badge ${tone}`,
    href: `requests/${card.id}`,
    textContent: words,
  });
  footer.append(result);
  if (hadFocus) result.focus({ preventScroll: true });
}

async function add(id) {
  const template = document.createElement("template");
  template.innerHTML = (await ask(`requests/${id}`)).html;
  const card = template.content.firstElementChild;
  card.inert = true;
  inbox.append(card);
  setTimeout(() => (card.inert = false), ARMING_MS);
  document.querySelector("#news").textContent = `New request: ${card.querySelector("h2").textContent}`;
}

async function refresh() {
  const status = await ask(`status${inbox ? location.search : ""}`);
  const waiting = document.querySelector("#waiting");
  waiting.dataset.count = status.pending_count;
  waiting.textContent = Math.min(status.pending_count, 999);
  document.title = status.pending_count ? `(${status.pending_count}) ${title}` : title;
  header.toggleAttribute("data-frozen", status.frozen);
  for (const card of pendingCards()) {
    const left = card.querySelector(".left");
    const milliseconds = left.dataset.expires - Date.parse(status.now);
    left.textContent = timeLeft(milliseconds);
    const isGone = inbox && !status.pending.includes(card.id) && !card.ariaBusy;
    if (milliseconds <= 0) close(card, "Expired", "other");
    else if (isGone) close(card, "Answered elsewhere", "other");
  }
  if (!inbox) return;
  const unseen = status.pending.filter((id) => !document.getElementById(id));
  const room = Math.max(0, inbox.dataset.limit - pendingCards().length);
  for (const id of unseen.slice(0, room)) await add(id);
  document.querySelector("#more").hidden = unseen.length <= room;
}

async function poll() {
  try {
    await refresh();
    connection.textContent = "";
  } catch (error) {
    // Each further try with a dead token would be a row in the log.
    if (error.status === 401) return void (connection.textContent = "Your session has ended. Reload to sign in.");
    connection.textContent = "This page is not up to date. Trying again…";
  }
  setTimeout(poll, POLL_MS);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".resolve")) return;
  event.preventDefault();
  const card = form.closest(".request");
  if (card.ariaBusy) return;
  card.ariaBusy = "true";
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const { status } = await ask(form.action, { method: "POST", body });
    form.elements.note.readOnly = true;
    close(card, ...(status === "approved" ? ["Approved", "allow"] : ["Denied", "deny"]));
    form.querySelector("[role=alert]")?.remove();
  } catch (error) {
    const alert = form.querySelector("[role=alert]") ?? form.appendChild(document.createElement("p"));
    Object.assign(alert, { role: "alert", className: "notice deny sentence" });
    alert.textContent = error.status ? error.message : "The gateway did not answer. Try again.";
  }
  card.ariaBusy = null;
});

setTimeout(poll, POLL_MS);
