// The fan-curve editor. An edit is a draft, which no update touches until it is applied or dropped.

import { boardPath, write } from "./api.js";
import { selectedIndex, showCurvePlot } from "./curve-plot.js";
import { add, remove, spell } from "./curve.js";
import { ask, attempt, toast } from "./dialog.js";
import { button, byId, choice, html, prose, show } from "./dom.js";
import { checkCurve, draftOf, dropDraft, keepDraft, latestCheck } from "./drafts.js";
import { digits } from "./format.js";
import { whilePending } from "./pending.js";
import { accept } from "./watch.js";

const field = byId("curve-text");
let board, zone;

const draft = () => draftOf(board, zone);
const typed = () => draft()?.text ?? spell(board.zones[zone].points);
const checked = () => latestCheck(board, typed(), () => zone && draw());
const parsed = () => (checked().isCurrent && checked().points) || null;
const points = () => (draft() ? (parsed() ?? draft().points) : board.zones[zone].points);

function edit(edited, text = spell(edited)) {
  keepDraft(board, zone, { points: edited, text });
  dropDraft(board, zone, spell(board.zones[zone].points));
  draw();
}

/** `replaced` has, by zone, the text of the draft that this ends. */
async function store(target, zones, method, body, replaced) {
  for (const [done, name] of zones.entries()) {
    const what = `${target.name}: storing the curve of ${name}`;
    const path = boardPath(target, "zones", name, "curve");
    const changed = await write(what, method, path, body).catch((error) => {
      if (done) error.message += `. It is stored for ${zones.slice(0, done).join(", ")}`;
      throw error;
    });
    dropDraft(target, name, replaced(name));
    accept(changed);
    if (board.id === changed.id) showCurve(changed);
  }
  toast(`${target.name}: the curve of ${zones.join(", ")} is stored on the board`);
}

function askToApply(target, zones, text, warnings) {
  const kept = zones.filter((name) => (draftOf(target, name)?.text ?? text) !== text);
  const warning = (each) => {
    const where = zones.filter((name) => warnings[name] === each).join(", ");
    return html("p.problem", {}, `${where}: ${each}`);
  };
  const body = [
    html("p", {}, `${text} replaces the curve or target of ${zones.join(", ")}.`),
    [...new Set(zones.map((name) => warnings[name]))].filter(Boolean).map(warning),
    kept.length > 0 && html("p", {}, `Your edits of ${kept.join(", ")} are kept, and not applied.`),
  ];
  const [where, confirm] = zones.length > 1 ? ["every zone", "Apply to all"] : [zones[0], "Apply"];
  const danger = zones.some((name) => warnings[name]);
  return ask({ title: `${target.name}: apply to ${where}?`, body, confirm, danger });
}

function apply(zones) {
  const [target, text] = [board, typed()]; // the user may turn to another meanwhile
  return attempt(`${target.name}: storing the curve of ${zones.join(", ")} failed`, async () => {
    const check = await whilePending(`${target.name}: checking the curve`, () =>
      checkCurve(target, text),
    );
    if (check.problem) throw new Error(check.problem);
    const isPlain = zones.length === 1 && !check.warnings[zones[0]];
    if (isPlain || (await askToApply(target, zones, text, check.warnings)))
      await store(target, zones, "PUT", { points: check.points }, () => text);
  });
}

function reset(zones) {
  const [target, names] = [board, zones.join(", ")];
  const edits = new Map(zones.map((name) => [name, draftOf(target, name)?.text]));
  const edited = zones.filter((name) => edits.get(name) !== undefined);
  const body = [
    html("p", {}, `The board file's curve or target is used again for ${names}.`),
    edited.length > 0 && html("p", {}, `Your edits of ${edited.join(", ")} are discarded.`),
  ];
  return attempt(`${target.name}: resetting the curve of ${names} failed`, async () => {
    if (await ask({ title: `${target.name}: reset ${names}?`, body, confirm: "Reset" }))
      await store(target, zones, "DELETE", undefined, (name) => edits.get(name));
  });
}

function operatingPoint() {
  const { temperature, duty } = board.zones[zone];
  return temperature === null || duty === null ? null : [temperature, duty];
}

function note(now) {
  const { duty_reason, target } = board.zones[zone];
  return [
    now
      ? `Now ${digits(now[0], "temperature")} °C (the hottest sensor, plus any rise that the load will bring) at ${digits(now[1], "duty")}%.`
      : "No current reading.",
    duty_reason,
    target !== null && `A target of ${target} °C is in use; applying a curve ends it.`,
    draft() ? "Edited, and not yet applied." : "Drag a point, or use the arrow keys on it.",
  ]
    .filter(Boolean)
    .join(" ");
}

function draw() {
  const now = operatingPoint();
  const saved = board.zones[zone].points;
  const zones = Object.keys(board.zones);
  const text = typed();
  const { problem, warnings } = checked();
  const blocked = !board.connected || Boolean(draft() && problem && checked().isCurrent);
  const isLocked = text !== spell(points()) && !parsed(); // moving a point would replace the text
  const option = (name) =>
    choice(draftOf(board, name) ? `${name} •` : name, name === zone, () => {
      zone = name;
      draw();
    });
  show(byId("zones"), zones.map(option));
  showCurvePlot({ saved, points: points(), now, onEdit: edit });
  byId("curve-plot").inert = isLocked;
  show(byId("curve-note"), now && html("span.now"), prose(note(now)));
  const followed = draft() || board.zones[zone].target === null;
  show(byId("curve-problem"), (draft() && problem) || (followed && warnings?.[zone]));
  if (field.value !== text) field.value = text;
  show(
    byId("curve-buttons"),
    html(
      "button.primary",
      { disabled: blocked || !(draft() || board.zones[zone].target !== null) },
      "Apply",
    ),
    zones.length > 1 && button("Apply to all", () => apply(zones), { disabled: blocked }),
    button("Add point", () => edit(add(points())), { disabled: isLocked || !add(points()) }),
    button("Remove point", () => edit(remove(points(), selectedIndex())), {
      disabled: isLocked || points().length <= 2,
    }),
    button("Discard", () => edit(board.zones[zone].points), { disabled: !draft() }),
    button("Reset", () => reset([zone]), { disabled: !board.connected, class: "quiet" }),
    zones.length > 1 &&
      button("Reset all", () => reset(zones), { disabled: !board.connected, class: "quiet" }),
  );
}

export function showCurve(current) {
  board = current;
  if (!(zone in board.zones)) [zone] = Object.keys(board.zones);
  byId("curve").hidden = !zone;
  if (zone) draw();
}

field.addEventListener("input", () => edit(points(), field.value));

byId("curve-form").addEventListener("submit", (event) => {
  event.preventDefault();
  apply([zone]);
});
