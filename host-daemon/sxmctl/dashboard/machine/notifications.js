// @ts-check
// Whether each URL takes its notifications, and a test of them.

/** @import { Destination, Outcome } from "./types.js" */

import { write } from "../api.js";
import { ask, attempt } from "../dialog.js";
import { button, html, show } from "../dom.js";
import { clock } from "../format.js";
import { section, tag } from "./figures.js";
import { Source } from "./source.js";

/** @type {Source<Destination[]>} */
const destinations = new Source("notifications", 3000, draw);
let isTesting = false;

/** @param {Outcome} outcome */
const label = ({ number, service }) => `URL ${number}${service ? ` (${service})` : ""}`;

async function test() {
  isTesting = true;
  draw();
  /** @type {Outcome[]} */
  const outcomes = await write("Sending a test", "POST", "notifications/test").finally(() => {
    isTesting = false;
    destinations.refresh();
  });
  const body = outcomes.map((each) =>
    html(each.ok ? "p" : "p.problem", {}, `${label(each)}: ${each.ok ? "sent" : each.detail}`),
  );
  await ask({ title: "The test message", body, confirm: null });
}

/** @param {Destination} destination */
function row(destination) {
  const { ok, detail, waiting, sent_at, retry_at } = destination;
  const facts = [
    detail,
    waiting > 0 && `${waiting} waiting`,
    retry_at && `next try at ${clock(retry_at)}`,
    sent_at ? `last sent at ${clock(sent_at)}` : "nothing sent yet",
  ];
  return html(
    "li",
    {},
    html("strong", {}, label(destination)),
    ok
      ? tag(sent_at ? "ok" : "unknown", sent_at ? "working" : "untried")
      : tag("critical", "failing"),
    html("span.muted", {}, facts.filter(Boolean).join(" · ")),
  );
}

function draw() {
  const known = destinations.answer ?? [];
  section("notifications").hidden = !known.length;
  show(
    section("notifications"),
    html(
      "header",
      {},
      html("h2", {}, "Notifications"),
      button(isTesting ? "Sending…" : "Send a test", () => attempt("The test failed", test), {
        disabled: isTesting,
      }),
    ),
    html("ul", {}, known.map(row)),
  );
}

/** @param {boolean} isLive */
export function showNotifications(isLive) {
  destinations.follow(isLive);
  draw();
}
