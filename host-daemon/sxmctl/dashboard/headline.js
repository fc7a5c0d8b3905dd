// The board's name, its state in a few words, and the power buttons.

import { byId, html, show } from "./dom.js";
import { amount } from "./format.js";
import { hasMcu, isHost } from "./parts.js";
import { powerButtons } from "./power.js";

const HEALTH = {
  ok: "Healthy",
  warning: "Warning",
  critical: "Critical",
  unknown: "Health unknown",
};
const POWER = {
  on: ["ok", "Power on"],
  off: ["unknown", "Power off"],
  starting: ["warning", "Partly on"],
  stopping: ["warning", "Powering off"],
  fault: ["critical", "Power fault"],
  unmanaged: ["unknown", "No power control"],
  unknown: ["unknown", "Power unknown"],
};
const RISING = ["warning", "Powering on"];
const ON_THE_HOST = "This machine's GPUs, as the NVIDIA driver reports them. No Pico watches them";
const A_CARD = "A PCIe switch card in this machine";
const BASES = { wall: "at the wall", feed: "at the 12 V input", parts: "on this board" };

const pill = (level, text) => html("span.pill", { "data-level": level }, text);

export function showHeadline(board) {
  const control = board.power_control;
  const { watts, basis, partial } = board.total_power;
  const facts = [
    board.profile,
    board.firmware.version && `firmware ${board.firmware.version}`,
    control && (control.relay ? `relay ${control.relay}` : `power policy: ${control.policy}`),
    control?.host_up != null && (control.host_up ? "host running" : "host down"),
  ];
  const withoutMcu = isHost(board) ? ON_THE_HOST : `${A_CARD} · ${board.device}`;
  show(
    byId("headline"),
    html(
      "div.identity",
      {},
      html(
        "div.row",
        {},
        html("h1", {}, board.name),
        pill(board.health, HEALTH[board.health]),
        hasMcu(board) &&
          pill(...(board.power === "starting" && control?.busy ? RISING : POWER[board.power])),
      ),
      html("p.muted", {}, hasMcu(board) ? facts.filter(Boolean).join(" · ") : withoutMcu),
    ),
    basis &&
      html(
        "p.total",
        {},
        html("span", {}, partial && watts !== null && "≥ ", amount(watts, "power")),
        html("span.muted", {}, BASES[basis]),
      ),
    control && html("div.row", { role: "group", "aria-label": "Power" }, powerButtons(board)),
  );
}
