// Reloads the page's content every few seconds. The pages work without this script.
"use strict";

const period = 5000;
const toggle = document.querySelector("#refresh input");
const note = document.querySelector("#refresh span");
const content = () => document.getElementById("content");
const controls = () => [...content().querySelectorAll("a, button, input, select")];
const identity = (control) => [control.id, control.href, control.form?.getAttribute("action"), control.textContent].join();

let edited = false;
document.addEventListener("input", (event) => { edited ||= event.target !== toggle; });

// A reload would throw away what the user has typed, is about to type, or has selected.
function inUse() {
  const focused = document.activeElement;
  return edited || (content().contains(focused) && focused.matches("input, select")) || !getSelection().isCollapsed;
}

async function fetchContent() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(3 * period) });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("content")) throw new Error(`status ${response.status}`);
  return fresh;
}

async function refresh() {
  if (!toggle.checked || document.hidden) return "Refresh by itself";
  const fresh = await fetchContent();
  if (inUse()) return "Refresh waits while you edit";
  const focused = controls().filter((control) => control === document.activeElement).map(identity);
  content().replaceWith(fresh.getElementById("content"));
  document.title = fresh.title;
  controls().find((control) => focused.includes(identity(control)))?.focus({ preventScroll: true });
  return "Refresh by itself";
}

async function refreshForever() {
  note.textContent = await refresh().catch((error) => `Out of date: no answer (${error.message})`);
  setTimeout(refreshForever, period);
}

if (toggle) {
  document.getElementById("refresh").hidden = false;
  setTimeout(refreshForever, period);
}
