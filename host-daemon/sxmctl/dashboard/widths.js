// Port widths: choose, see the dry run's plan, confirm, and write exactly that plan.

import { boardPath, write } from "./api.js";
import { acknowledgement, ask, toast } from "./dialog.js";
import { html, prose } from "./dom.js";
import { MISSING } from "./format.js";
import { pollNow } from "./watch.js";

const SPLITS = ["keep", "x16", "x8x8", "x8x4x4", "x4x4x4x4"];
const UNCONFIRMED =
  "The lane-split codes come from sibling chips, and are unconfirmed on the PEX8749. The ports are " +
  "checked after the switch's next reset, and a mismatch is rolled back.";

function station(now, index) {
  const options = SPLITS.map((split) => html("option", {}, split));
  const label = `Station ${index}, running ${now}`;
  return html("label", {}, label, html("select", { name: "widths" }, options));
}

function portTable(layouts) {
  const ports = Object.keys(Object.assign({}, ...Object.values(layouts).map((each) => each.ports)));
  const width = (layout, port) =>
    layout.ports[port]
      ? `x${layout.ports[port]}${Number(port) === layout.upstream ? " uplink" : ""}`
      : MISSING;
  const row = (port) => {
    const cells = [port, ...Object.values(layouts).map((layout) => width(layout, port))];
    return html(
      "tr",
      { class: new Set(cells.slice(1)).size > 1 && "changed" },
      cells.map((cell) => html("td", {}, cell)),
    );
  };
  const head = html(
    "tr",
    {},
    ["Port", ...Object.keys(layouts)].map((title) => html("th", {}, title)),
  );
  return html("table", {}, head, ports.map(row));
}

function askToWrite(board, plan, pending) {
  const forced = plan.needs_force.length > 0;
  return ask({
    title: `${board.name}: write the switch's EEPROM?`,
    body: [
      portTable({ Running: plan.before, ...(pending && { Pending: pending.after }), New: plan.after }),
      html("pre", {}, plan.diff.join("\n")),
      html("p.muted", {}, UNCONFIRMED),
      plan.power_cut && html(plan.unsigned ? "p.problem" : "p", {}, prose(plan.power_cut)),
      plan.needs_force.map((reason) => html("p.problem", {}, reason)),
      forced && acknowledgement("I accept that, and want to write it anyway"),
    ],
    confirm: forced ? "Force the write" : "Write",
    danger: true,
  });
}

export async function changeWidths(board) {
  const send = (what, request) =>
    write(`${board.name}: ${what}`, "PUT", boardPath(board, "switch", "widths"), request);
  const dryRun = (widths) => send("reading the EEPROM", { widths, dry_run: true });
  // Only the EEPROM has the pending split, and a plan that keeps everything shows it.
  const pending =
    board.switch.last_change === "pending" && (await dryRun(board.switch.widths.map(() => "keep")));
  const form = await ask({
    title: `${board.name}: port widths`,
    body: [
      html("p", {}, "Each station has 16 lanes. Nothing is written until you have seen the plan."),
      pending && [
        html("p", {}, "A change waits for the switch's next reset, and “keep” keeps that change."),
        portTable({ Running: pending.before, Pending: pending.after }),
      ],
      board.switch.widths.map(station),
    ],
    confirm: "Show the plan",
  });
  if (!form) return;
  const widths = form.getAll("widths");
  const plan = await dryRun(widths);
  if (!plan.changed) return toast(`${board.name}: the EEPROM has that already; nothing was written`);
  if (!(await askToWrite(board, plan, pending))) return;
  const request = { widths, based_on: plan.based_on, force: plan.needs_force.length > 0 };
  const { backup } = await send("backing up the EEPROM", request);
  pollNow();
  await ask({
    title: `${board.name}: the write has begun`,
    body: [
      html(
        "p",
        {},
        "It finishes by itself, and takes effect at the switch's next reset: reboot the host, or cycle the power.",
      ),
      backup && html("p", {}, "The old image is in ", html("code", {}, backup)),
    ],
  });
}
