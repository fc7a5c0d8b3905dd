// @ts-check
// Each GPU as its own driver reports it, on whichever board, and why it is held back.

/** @import { Board, Gpu } from "./types.js" */

import { html, prose, show } from "../dom.js";
import { isHost } from "../parts.js";
import { figure, section, tag } from "./figures.js";

const COLUMNS = /** @type {const} */ ([
  ["Die", "temperature", "°C"],
  ["Memory", "memory_temperature", "°C"],
  ["Power", "power", "W"],
  ["Cap", "power_limit", "W"],
  ["Clock", "clock", "MHz"],
  ["Busy", "utilization", "%"],
]);

/** @param {Gpu | undefined} gpu */
export function heldBack(gpu) {
  if (!gpu?.held_by) return null;
  const level = gpu.held_by === "guard" ? "warning" : "unknown";
  return html("p.held", {}, tag(level, "held back"), ` by ${gpu.held_reason}`);
}

/** @param {Gpu} gpu */
function condition(gpu) {
  if (gpu.status === "lost") return tag("critical", "lost");
  if (gpu.status === "silent") return tag("warning", "no readings");
  return heldBack(gpu) ?? (gpu.status === "ok" && tag("unknown", "answering"));
}

/**
 * @param {string} place
 * @param {Gpu} gpu
 */
function row(place, gpu) {
  const identity = [gpu.name, gpu.pci].filter(Boolean).join(" · ");
  return html(
    "tr",
    {},
    html("th", { scope: "row", title: gpu.uuid }, place, html("small.muted", {}, identity)),
    COLUMNS.map(([label, key, unit]) =>
      html("td.number", { "data-label": label }, figure(gpu[key] ?? null, unit)),
    ),
    html("td.condition", {}, condition(gpu)),
  );
}

/** @param {Board[]} boards */
export function showGpus(boards) {
  const isSpread = boards.filter((board) => Object.keys(board.gpus).length).length > 1;
  const rows = boards.flatMap((board) =>
    Object.entries(board.gpus)
      .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
      .map(([part, gpu]) => row(isSpread ? `${board.name} ${part}` : part, gpu)),
  );
  const heads = [
    html("th", {}, "GPU"),
    COLUMNS.map(([label]) => html("th.number", {}, label)),
    html("th", {}, "State"),
  ];
  const hasUnbound = boards.some(isHost) && boards.some((board) => Object.keys(board.fans).length);
  section("gpus").hidden = !rows.length;
  show(
    section("gpus"),
    html("header", {}, html("h2", {}, "GPUs"), html("span.muted", {}, "as their driver reports")),
    html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, rows)),
    hasUnbound &&
      html("p.muted.note", {}, prose("`sxmctl setup` binds the host's GPUs to a board's parts.")),
  );
}
