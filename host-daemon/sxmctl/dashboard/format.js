// Numbers and times, as they are shown.

import { html } from "./dom.js";

export const MISSING = "–";

/** Those that the dashboard shows, in order, as the daemon lists them. */
export let QUANTITIES = {};

export function keepQuantities(listed) {
  QUANTITIES = Object.fromEntries(Object.entries(listed).filter(([, each]) => each.dashboard));
}

export function digits(value, quantity) {
  if (value == null) return MISSING;
  return value.toFixed(QUANTITIES[quantity].dashboard.decimals).replace(/^-(?=[0.]+$)/, "");
}

export function amount(value, quantity) {
  const unit = html("small", {}, ` ${QUANTITIES[quantity].unit}`);
  return html("span.amount", {}, digits(value, quantity), unit);
}

/** With the date, unless it is today. */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? {} : { month: "short", day: "numeric" };
  const hours = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  return date.toLocaleString([], { ...day, ...hours });
}
