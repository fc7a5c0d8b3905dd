// The fan-curve editor. An edit is a draft, which no update touches until it is applied or dropped.

import { boardPath, write } from "./api.js";
import { selectedIndex, showCurvePlot } from "./curve-plot.js";
import { add, dutyAt, lowCurveWarning, parse, remove, spell } from "./curve.js";
import { ask, attempt, toast } from "./dialog.js";
import { button, byId, choice, html, show } from "./dom.js";
import { digits } from "./format.js";
import { valueOf } from "./parts.js";
import { accept } from "./watch.js";

const OFF_CURVE = 5; // points of duty

const field = byId("curve-text");
const drafts = new Map(); // {points, text, problem}, by board and zone
let board, zone;

const keyOf = (name) => `${board.id}/${name}`;
const draft = () => drafts.get(keyOf(zone));
const points = () => draft()?.points ?? board.zones[zone].points;

function edit(edited, text = spell(edited), problem = null) {
  if (text === spell(board.zones[zone].points)) drafts.delete(keyOf(zone));
  else drafts.set(keyOf(zone), { points: edited, text, problem });
  draw();
}

/** With a `question`, only once that is confirmed. */
function store(zones, method, body, question) {
  const target = board; // the user may turn to another meanwhile
  return attempt("Storing the curve failed", async () => {
    if (question && !(await ask(question))) return;
    for (const [done, name] of zones.entries()) {
      const path = boardPath(target, "zones", name, "curve");
      const changed = await write(method, path, body).catch((error) => {
        if (done) error.message += `. It is stored for ${zones.slice(0, done).join(", ")}`;
        throw error;
      });
      drafts.delete(`${target.id}/${name}`);
      accept(changed);
      if (board.id === changed.id) showCurve(changed);
    }
    toast(`The curve of ${zones.join(", ")} is stored on the board`);
  });
}

const apply = (zones, question) => store(zones, "PUT", { points: points() }, question);

function applyToAll() {
  const zones = Object.keys(board.zones);
  const body = html(
    "p",
    {},
    `${spell(points())} replaces the curve or target of ${zones.join(", ")}.`,
  );
  apply(zones, { title: "Apply to every zone?", body, confirm: "Apply to all" });
}

function reset() {
  const body = html("p", {}, `${zone} goes back to the curve or target in its board file.`);
  store([zone], "DELETE", undefined, { title: "Reset the curve?", body, confirm: "Reset" });
}

function operatingPoint() {
  const duties = board.zones[zone].fans
    .map((fan) => valueOf(board, `${fan}.duty`))
    .filter((duty) => duty !== null);
  const degrees = board.zones[zone].temperature;
  return degrees === null || !duties.length ? null : [degrees, Math.max(...duties)];
}

function note(now) {
  const { failsafe, target, fans, points: saved } = board.zones[zone];
  const held = fans.some((fan) => board.fans[fan]?.override);
  const ahead =
    now && !failsafe && !held && target === null && now[1] > dutyAt(saved, now[0]) + OFF_CURVE;
  return [
    now
      ? `Now ${digits(now[0], "temperature")} °C at ${digits(now[1], "duty")}%.`
      : "No current reading.",
    failsafe && "Failsafe: full speed, whatever the curve says.",
    ahead && "The fans slow down gradually.",
    held && "A fan is held at a fixed duty.",
    target !== null && `A target of ${target} °C is in use; applying a curve ends it.`,
    draft() ? "Edited, and not yet applied." : "Drag a point, or use the arrow keys on it.",
  ]
    .filter(Boolean)
    .join(" ");
}

function draw() {
  const now = operatingPoint();
  const saved = board.zones[zone].points;
  const { text = spell(saved), problem = null } = draft() ?? {};
  const blocked = !board.connected || problem !== null;
  const option = (name) =>
    choice(drafts.has(keyOf(name)) ? `${name} •` : name, name === zone, () => {
      zone = name;
      draw();
    });
  show(byId("zones"), Object.keys(board.zones).map(option));
  showCurvePlot({ saved, points: points(), now, onEdit: edit });
  show(byId("curve-note"), now && html("span.now"), note(now));
  const followed = draft() || board.zones[zone].target === null;
  show(byId("curve-problem"), problem ?? (followed && lowCurveWarning(points())));
  if (field.value !== text) field.value = text;
  show(
    byId("curve-buttons"),
    html(
      "button.primary",
      { disabled: blocked || !(draft() || board.zones[zone].target !== null) },
      "Apply",
    ),
    Object.keys(board.zones).length > 1 &&
      button("Apply to all", applyToAll, { disabled: blocked }),
    button("Add point", () => edit(add(points())), { disabled: !add(points()) }),
    button("Remove point", () => edit(remove(points(), selectedIndex())), {
      disabled: points().length <= 2,
    }),
    button("Discard", () => edit(board.zones[zone].points), { disabled: !draft() }),
    button("Reset", reset, { disabled: !board.connected, class: "quiet" }),
  );
}

export function showCurve(current) {
  board = current;
  if (!(zone in board.zones)) [zone] = Object.keys(board.zones);
  byId("curve").hidden = !zone;
  if (zone) draw();
}

field.addEventListener("input", () => {
  try {
    edit(parse(field.value), field.value);
  } catch (error) {
    edit(points(), field.value, error.message);
  }
});

byId("curve-form").addEventListener("submit", (event) => {
  event.preventDefault();
  apply([zone]);
});
