// What pages gain from script: they keep themselves current, select a whole list, and show that a form
// is under way. Everything else works without it.
"use strict";

const POLL_MS = 1500;

// Changes only what differs, so that focus, selection and scrolling stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE || old.nodeName !== fresh.nodeName || old.id !== fresh.id
      || (old.nodeName === "FORM" && old.getAttribute("action") !== fresh.getAttribute("action"))) {
    old.replaceWith(document.importNode(fresh, true));
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], freshes = [...fresh.childNodes];
  freshes.forEach((node, at) => olds[at] ? patch(olds[at], node) : old.append(document.importNode(node, true)));
  olds.slice(freshes.length).forEach(node => node.remove());
}

const purpose = control => control.getAttribute("href") ?? control.form?.getAttribute("action");

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  if (response?.status === 401) return location.reload();
  const text = await response?.text().catch(() => null);
  const fresh = new DOMParser().parseFromString(text ?? "", "text/html");
  const answered = fresh.getElementById("main") !== null;
  document.getElementById("offline").hidden = answered;
  if (!answered || document.querySelector("form[aria-busy]")) return;
  const focused = document.activeElement, was = purpose(focused);
  for (const id of ["sections", "main"]) patch(document.getElementById(id), fresh.getElementById(id));
  // What has moved was replaced, or now stands for something else.
  if (was && (!focused.isConnected || purpose(focused) !== was)) {
    focused.blur();
    [...document.querySelectorAll("a, button")].find(other => purpose(other) === was)?.focus({ preventScroll: true });
  }
}

async function keepCurrent() {
  while (document.querySelector("main[data-live]")) {
    await new Promise(resolve => setTimeout(resolve, POLL_MS));
    if (!document.hidden) await refresh();
  }
}

// A reload should not say again what was done.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  ["done", "count"].forEach(name => address.searchParams.delete(name));
  history.replaceState(null, "", address);
}

for (const label of document.querySelectorAll("[data-every]")) {
  label.hidden = false;
  label.addEventListener("change", ({ target }) => {
    document.querySelectorAll("input[form=bulk]").forEach(box => box.checked = target.checked);
  });
}

document.addEventListener("submit", ({ target, submitter }) => {
  target.setAttribute("aria-busy", "true");
  submitter?.classList.add("working");
});
addEventListener("pageshow", () => {
  document.querySelectorAll("form[aria-busy]").forEach(form => form.removeAttribute("aria-busy"));
  document.querySelectorAll(".working").forEach(button => button.classList.remove("working"));
});

keepCurrent();
