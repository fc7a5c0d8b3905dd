// One GPU: its temperatures, watts and fans.

import { html, svg } from "./dom.js";
import { QUANTITIES, amount, clock, digits } from "./format.js";
import { heldBack } from "./machine/gpus.js";
import { fansOf, severityOf, valueOf } from "./parts.js";

const GAUGE_FROM = 20;
const GAUGE_PAST_CRITICAL = 7;
const GAUGE_TO = 100; // for a sensor that has no levels
const LEVELS = { normal: "ok", warning: "warning", critical: "critical" };
const FULL_WATTS = 300;
const DEAD_VOLTS = 2;
const ARC = "M 17.1 81 A 43 43 0 1 1 82.9 81";
const BLADE = "M12 12C8.5 9 9 3 12.5 2.5S16.5 8 12 12z";

const percent = (share) => Math.round(100 * Math.min(1, Math.max(0, share)));

export function reading(board, sensor, quantity) {
  return html("span", { "data-sensor": sensor }, amount(valueOf(board, sensor), quantity));
}

function gauge(board, part, quantity) {
  const sensor = `${part}.${quantity}`;
  const value = valueOf(board, sensor);
  const { levels, state } = board.sensors[sensor] ?? {};
  const { unit, dashboard } = QUANTITIES[quantity];
  const top = levels ? levels.critical + GAUGE_PAST_CRITICAL : GAUGE_TO;
  const filled = percent((value - GAUGE_FROM) / (top - GAUGE_FROM));
  return html(
    "div.gauge",
    { "data-level": LEVELS[state] ?? "unknown" },
    svg(
      "svg",
      { viewBox: "0 4 100 84", "aria-hidden": "true" },
      svg("path", { d: ARC, class: "track" }),
      value !== null &&
        svg("path", { d: ARC, pathLength: 100, "stroke-dasharray": `${filled} 200` }),
    ),
    html("b", { "data-sensor": sensor }, digits(value, quantity)),
    html("span", {}, `${unit} ${dashboard.label.toLowerCase()}`),
  );
}

function meter(label, value, share) {
  const bar = html("div.bar", {}, html("i", { style: `width: ${percent(share)}%` }));
  return html("div.meter", {}, html("div.line", {}, html("span", {}, label), value), bar);
}

function fanMode(board, name) {
  const { state, override, has_pwm } = board.fans[name];
  if (state === "stalled") return ["critical", "stalled"];
  if (state === "stopped") return ["unknown", "stopped"];
  if (!has_pwm) return ["unknown", "tach only"];
  if (Object.values(board.zones).some((zone) => zone.failsafe && zone.fans.includes(name)))
    return ["warning", "failsafe"];
  if (override) return ["unknown", `held until ${clock(override.until)}`];
  return null;
}

export function fanMeter(board, name) {
  const speed = `${name}.speed`;
  const mode = fanMode(board, name);
  const blades = [0, 90, 180, 270].map((turn) =>
    svg("path", { d: BLADE, transform: `rotate(${turn} 12 12)` }),
  );
  const icon = html(
    "span.fan",
    { class: valueOf(board, speed) > 0 && "turning" },
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, blades),
  );
  const values = html(
    "span.values",
    {},
    speed in board.sensors && reading(board, speed, "speed"),
    `${name}.duty` in board.sensors && reading(board, `${name}.duty`, "duty"),
  );
  const label = [icon, name, mode && html("span.tag", { "data-level": mode[0] }, mode[1])];
  return meter(label, values, valueOf(board, `${name}.duty`) / 100);
}

/** A loop's pump and fans serve every GPU, so they are shown once, beside the coolant. */
export const tileFans = (board, part) => (board.parts[part].water_cooled ? [] : fansOf(board, part));

function condition(board, file, part, temperatures) {
  const control = board.power_control;
  const step = file?.power?.sequence.find((each) => each.part === part)?.name;
  if (!board.connected) return ["unknown", "no data"];
  // A GPU with no step of its own goes with the supply, which another's fault may have cut.
  const allCut = control && !Object.values(control.steps).includes(true);
  const isOff = board.power === "off" || allCut || control?.steps[step] === false;
  if (isOff && control?.latched.includes(part)) return ["critical", "cut off"];
  const severity = severityOf(board, part, ...fansOf(board, part));
  if (severity) return [severity, severity];
  if (isOff) return ["unknown", "off"];
  const volts = valueOf(board, `${part}.voltage`) ?? valueOf(board, "input.voltage");
  if (volts !== null && volts < DEAD_VOLTS) return ["unknown", "no power"];
  if (board.faults.some((fault) => fault.severity === "critical" && fault.gpus.includes(part)))
    return ["critical", "at risk"];
  const known = temperatures.some((quantity) => valueOf(board, `${part}.${quantity}`) !== null);
  return known ? ["ok", "ok"] : ["unknown", "no data"];
}

export function tile(board, file, part) {
  if (!board.parts[part].fitted) {
    return html("article.tile.vacant", { "aria-label": part }, html("h3", {}, part), "not fitted");
  }
  const has = (quantity) => `${part}.${quantity}` in board.sensors;
  const given = Object.keys(QUANTITIES).filter(has);
  const temperatures = given.filter((each) => QUANTITIES[each].has_levels);
  const main =
    temperatures.find((each) => valueOf(board, `${part}.${each}`) !== null) ??
    temperatures[0] ??
    "temperature";
  const others = given.filter((each) => each !== main && each !== "power");
  const fact = (quantity) =>
    html(
      "div.line",
      {},
      html("span", {}, QUANTITIES[quantity].dashboard.label),
      reading(board, `${part}.${quantity}`, quantity),
    );
  const [level, word] = condition(board, file, part, temperatures);
  return html(
    "article.tile",
    { "aria-label": part, "data-state": level },
    html("header", {}, html("h3", {}, part), html("span.tag", { "data-level": level }, word)),
    html(
      "div.temperatures",
      {},
      gauge(board, part, main),
      html("div.facts", {}, others.map(fact)),
    ),
    has("power") &&
      meter(
        "Power",
        reading(board, `${part}.power`, "power"),
        valueOf(board, `${part}.power`) / FULL_WATTS,
      ),
    tileFans(board, part).map((fan) => fanMeter(board, fan)),
    heldBack(board.gpus[part]),
  );
}
