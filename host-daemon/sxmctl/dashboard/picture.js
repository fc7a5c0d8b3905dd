// The board as it is wired: 12 V through the fuses to the GPUs, and their lanes to the switch.

import { attempt } from "./dialog.js";
import { button, byId, html, prose, show } from "./dom.js";
import { QUANTITIES } from "./format.js";
import { isGpu, isPowerSupply, partsOf, severityOf } from "./parts.js";
import { fanMeter, reading, tile, tileFans } from "./tile.js";
import { changeWidths } from "./widths.js";

const FUSE_LEVELS = { ok: "ok", blown: "critical", tripped: "critical" };
const LEAK_LEVELS = { dry: "ok", wet: "critical" };
const FROM_SIBLINGS = "From registers that are known only on sibling chips";
const CHANGES = {
  pending: ["warning", "A change is pending: it takes effect at the switch's next reset"],
  verified: ["ok", "The last change is verified"],
  "rolled-back": ["warning", "The last change was rolled back"],
  unverified: [
    "critical",
    "The last change is unverified: the switch has been silent since its reset",
  ],
};

function readings(board, part) {
  const known = Object.keys(QUANTITIES).filter(
    (quantity) => `${part}.${quantity}` in board.sensors,
  );
  const units = known.map((quantity) => QUANTITIES[quantity].unit);
  return known.map((quantity, index) => {
    const value = reading(board, `${part}.${quantity}`, quantity);
    if (units.indexOf(units[index]) === index && quantity !== "input_power") return value;
    // Its unit alone would not tell it from an earlier reading.
    return html("span", {}, html("small", {}, `${QUANTITIES[quantity].dashboard.label} `), value);
  });
}

function chip(board, part) {
  const content = [html("h3", {}, part), html("div.values", {}, readings(board, part))];
  return html(
    "div.chip",
    { "data-state": severityOf(board, part) },
    content,
    part in board.fuses && fuse(board, part),
    part in board.leaks && leak(board.leaks[part]),
  );
}

const leak = (state) =>
  html("span.tag", { "data-level": LEAK_LEVELS[state] ?? "unknown" }, `leak sensor ${state}`);

function fuse(board, part) {
  const state = board.fuses[part];
  return html(
    "div.fuse",
    { "data-level": FUSE_LEVELS[state] ?? "unknown" },
    html("i"),
    state && html("span", {}, `fuse ${state}`),
  );
}

function lanes(board, number, wired) {
  const port = board.switch?.ports.find((each) => each.port === number);
  const width = port?.width ?? 0;
  const full = wired ?? port.max_width;
  const errors = board.switch?.errors.some((each) => each.port === number);
  const health = board.switch?.link_health.find((each) => each.port === number);
  const damaged = Math.round(health?.bad_tlps_per_minute + health?.bad_dllps_per_minute);
  const link = !port
    ? "unknown"
    : !width
      ? "down"
      : `x${width}${width < full ? ` of x${full}` : ""} Gen${port.generation}`;
  return html(
    "div.lanes",
    {
      "data-level": !width ? "unknown" : width < full || errors || damaged ? "warning" : "ok",
      "data-port": number,
    },
    html("i", { style: `--lanes: ${full}; --trained: ${width}` }),
    html(
      "span",
      {},
      `port ${number} `,
      html("b", {}, link),
      errors && " errors",
      damaged > 0 && html("div", { title: FROM_SIBLINGS }, `${damaged} bad packets a minute`),
    ),
  );
}

function lastChange({ writing, stuck, reason, last_change }) {
  const why = reason ? `: ${reason}` : "";
  if (stuck) return ["critical", `The write is stuck${why}`];
  if (writing !== null) return ["warning", `Writing the EEPROM: ${writing}%`];
  const [level, text] = CHANGES[last_change] ?? [];
  return level ? [level, text + why] : reason && ["warning", reason];
}

function switchChip(board, file) {
  const status = board.switch;
  const change = status && lastChange(status);
  const summary = status?.widths
    ? [...status.widths, status.eeprom && `EEPROM ${status.eeprom}`].filter(Boolean).join(" · ")
    : (status?.problem ?? "no data");
  const onclick = () =>
    attempt(`${board.name}: changing the port widths failed`, () => changeWidths(board));
  return html(
    "div.chip.switch",
    { "data-state": severityOf(board, "switch") },
    html("h3", {}, status?.chip ?? file?.switch?.chip.toUpperCase() ?? "switch"),
    html(
      "span.summary",
      {},
      prose(summary),
      change && html("span.tag", { "data-level": change[0] }, change[1]),
    ),
    status?.read_only
      ? html("p.muted.note", {}, prose(`Read-only: ${status.read_only}.`))
      : button("Port widths…", onclick, { disabled: !status?.widths || status.writing !== null }),
  );
}

function sequence(steps) {
  const step = ([name, on]) =>
    html(
      "li",
      {},
      html("span.dot", { "data-level": on ? "ok" : "unknown" }),
      on ? name : `${name} off`,
    );
  const label = html("li", { "aria-hidden": "true" }, "Power steps:");
  return html("ol.steps", { "aria-label": "Power steps" }, label, Object.entries(steps).map(step));
}

export function showPicture(board, file) {
  const parts = partsOf(board);
  const gpus = parts.filter((part) => isGpu(part, board));
  const links = file?.switch?.links ?? [];
  const rail = parts.find(
    (part) => board.parts[part].kind === "supply" && !isPowerSupply(part, board),
  );
  const socket = (part) => {
    const link = links.find((each) => each.to === part);
    return html(
      "div.socket",
      {},
      (rail || part in board.fuses) && fuse(board, part),
      tile(board, file, part),
      link && lanes(board, link.port, link.lanes),
    );
  };
  const ports = new Set([...links, ...(board.switch?.ports ?? [])].map((each) => each.port));
  const otherPorts = [...ports].flatMap((port) => {
    const link = links.find((each) => each.port === port);
    if (gpus.includes(link?.to)) return [];
    const to = link?.to ?? (port === board.switch.upstream ? "host" : null);
    return html(
      "div.stub",
      {},
      lanes(board, port, link?.lanes),
      to && html("span.connector", {}, to),
    );
  });
  const fitted = gpus.filter((part) => board.parts[part].fitted);
  const gpuFans = fitted.flatMap((part) => tileFans(board, part));
  const otherFans = Object.keys(board.fans).filter((fan) => !gpuFans.includes(fan));
  const otherParts = parts.filter(
    (part) =>
      !gpus.includes(part) &&
      part !== rail &&
      !(part in board.fans) &&
      (readings(board, part).length || part in board.leaks),
  );
  show(
    byId("picture"),
    rail &&
      html(
        "div.rail",
        { "data-state": severityOf(board, rail) },
        html("h3", {}, "12 V input"),
        html("div.values", {}, readings(board, rail)),
      ),
    gpus.length > 0 && html("div.sockets", {}, gpus.map(socket)),
    (board.switch || file?.switch) && switchChip(board, file),
    html(
      "div.edge",
      {},
      html("div.stubs", {}, otherPorts),
      otherParts.map((part) => chip(board, part)),
      otherFans.map((fan) => html("div.chip", {}, fanMeter(board, fan))),
      board.power_control && sequence(board.power_control.steps),
    ),
    !parts.length && !board.switch && html("p", {}, "This board has reported no parts."),
  );
}
