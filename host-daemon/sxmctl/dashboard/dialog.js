// Questions, and short notices.

import { button, byId, html, prose } from "./dom.js";

const TOAST_MS = 10_000;
const underWay = new Set();
let toastTimer;

export function toast(text) {
  byId("toast").replaceChildren(html("p", {}, prose(text)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** Resolves to the form's fields, or to null if dismissed. With no `confirm`, it only tells. */
export function ask({ title, body, confirm, danger = false, wide = false }) {
  let answer = null;
  const onsubmit = (event) => {
    event.preventDefault();
    answer = new FormData(event.target);
    dialog.close();
  };
  // The safe way out has the focus, so that a stray Enter cuts nothing.
  const dismiss = button(confirm ? "Cancel" : "Close", () => dialog.close(), { autofocus: danger });
  const accept = confirm && html("button", { class: danger ? "danger" : "primary" }, confirm);
  const dialog = html(
    "dialog",
    { class: wide && "wide", "aria-label": title },
    html(
      "form",
      { onsubmit },
      html("h2", {}, title),
      body,
      html("div.row.end", {}, dismiss, accept),
    ),
  );
  byId("toast").replaceChildren();
  document.body.append(dialog);
  dialog.showModal();
  dialog.scrollTop = 0; // the focus may have scrolled a long one to its end
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(answer);
    };
  });
}

/** A box that must be ticked before the form goes through. */
export function acknowledgement(text) {
  return html("label.tick", {}, html("input", { type: "checkbox", required: true }), text);
}

export class Cancelled extends Error {}

/** Runs what the user asked for, and shows why if it fails. */
export async function attempt(title, action) {
  if (underWay.has(title)) return;
  underWay.add(title);
  try {
    await action();
  } catch (error) {
    if (error instanceof Cancelled) return;
    await ask({ title, body: html("p.problem", {}, prose(error.message)) });
  } finally {
    underWay.delete(title);
  }
}
