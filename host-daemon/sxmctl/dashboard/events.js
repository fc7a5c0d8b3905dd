// The active faults, and the log of events.

import { attempt } from "./dialog.js";
import { button, byId, html, prose, show } from "./dom.js";
import { clock } from "./format.js";
import { explainEvent, explainFault } from "./recorder.js";

const explainButton = (board, action) =>
  button("Explain", () => attempt(`${board.name}: no explanation`, action), { class: "quiet" });

export function showFaults(board) {
  const worstFirst = board.faults.toSorted(
    (a, b) => b.latched - a.latched || a.severity.localeCompare(b.severity),
  );
  const row = (fault) =>
    html(
      "div.fault",
      { "data-level": fault.severity },
      html("strong", {}, fault.severity),
      html(
        "p",
        {},
        html("b", {}, prose(fault.cause)),
        prose(` ${fault.response} `),
        html("span.muted", {}, `Since ${clock(fault.since)}.`),
        html("span.advice", {}, prose(fault.advice)),
      ),
      explainButton(board, () => explainFault(board, fault)),
    );
  show(byId("faults"), worstFirst.map(row));
}

export function showEvents(board, events) {
  const row = (event) =>
    html(
      "li",
      {},
      html("span.dot", {
        "data-level": event.active ? event.severity : event.outcome === "recovered" ? "ok" : "unknown",
        title: event.outcome ?? event.severity,
      }),
      html("time.muted", { datetime: event.time }, clock(event.time)),
      html("p", {}, prose(event.message)),
      event.active && event.boot_id && explainButton(board, () => explainEvent(board, event)),
    );
  show(
    byId("events"),
    events.length ? events.map(row) : html("li.muted", {}, "Nothing has happened yet."),
  );
}
