// The charts of a board: live, or a stretch of its history.

import { boardPath, read } from "./api.js";
import { attempt } from "./dialog.js";
import { button, byId, choice, html, prose, show } from "./dom.js";
import { Live } from "./live.js";
import { Panels } from "./panels.js";
import { gpuSensors } from "./parts.js";
import { whilePending } from "./pending.js";

const LIVE = { label: "Live", since: "5m", everyMs: 1900 };
const RANGES = [
  LIVE,
  { label: "1 h", since: "1h", everyMs: 15_000 },
  { label: "24 h", since: "24h", everyMs: 60_000 },
  { label: "7 d", since: "7d", everyMs: 300_000 },
  { label: "30 d", since: "30d", everyMs: 300_000 },
];
const RETRY_MS = 5000;
const POINTS = 400;
const CSV_POINTS = 5000;
const JOULES_PER_KWH = 3.6e6;
const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;
const KEY = `Shading and legends give the lowest and highest values. Time zone: ${ZONE}.`;

const panels = new Panels();
let board, live, note, problem;
let range = LIVE;
let inView = false;
let dueAt = 0;
let turn = 0;

const historyPath = (query) => `${boardPath(board, "history")}?since=${range.since}&${query}`;

function energyNote(sensors) {
  const meters = gpuSensors(board, sensors, "energy").map((name) => sensors[name]);
  const known = (values) => values.filter((value) => value !== null);
  const used = known(
    meters.map(({ min, max }) => (known(max).length ? known(max).at(-1) - known(min)[0] : null)),
  );
  const kwh = used.reduce((sum, each) => sum + each, 0) / JOULES_PER_KWH;
  return used.length ? `The GPUs used ${kwh.toFixed(kwh < 10 ? 3 : 1)} kWh.` : "";
}

async function past() {
  const { since, until, times, sensors } = await read(historyPath(`points=${POINTS}`));
  return {
    x: times.map(Date.parse),
    range: [since, until].map(Date.parse),
    sensors,
    note: times.length ? energyNote(sensors) : "Nothing is stored for this time.",
  };
}

async function download() {
  const name = `sxmctl-${board.id}-${range.since}.csv`;
  const href = URL.createObjectURL(
    await whilePending(`${board.name}: exporting`, () =>
      read(historyPath(`points=${CSV_POINTS}&format=csv`), { as: "blob" }),
    ),
  );
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function showControls() {
  const option = (each) => choice(each.label, each === range, () => restart(each));
  show(
    byId("trend-controls"),
    html("span", { class: problem ? "problem" : "muted" }, prose(problem ?? note ?? "")),
    html("div.choices", { role: "group", "aria-label": "Time range" }, RANGES.map(option)),
    button("CSV", () => attempt(`${board.name}: no export`, download), { class: "quiet" }),
  );
}

/** Drawing costs, so it waits until the charts can be seen. */
async function refresh() {
  if (!board || !inView || document.hidden || Date.now() < dueAt) return;
  const mine = ++turn;
  dueAt = Infinity;
  try {
    const series = await (range === LIVE ? live.series(board) : past());
    if (mine !== turn) return;
    await panels.draw(board, series);
    if (mine === turn) [note, problem] = [series.note, null];
  } catch (error) {
    if (mine === turn) problem = error.message;
  }
  if (mine !== turn) return;
  dueAt = Date.now() + (problem ? RETRY_MS : range.everyMs);
  panels.element.classList.toggle("stale", Boolean(problem));
  showControls();
}

function restart(chosen = range) {
  [range, note, problem, dueAt] = [chosen, "Loading…", null, 0];
  turn++;
  panels.element.classList.add("stale"); // what is drawn is of another board or time
  showControls();
  refresh();
}

export function showTrends(current) {
  const changed = current.id !== board?.id;
  board = current;
  byId("trends").hidden = !Object.keys(board.sensors).length;
  if (changed) live = new Live();
  live.add(board);
  if (changed) restart();
  else refresh();
}

byId("trend-panels").append(panels.element, html("p.muted.note", {}, KEY));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => board && restart());
new IntersectionObserver((entries) => {
  inView = entries.at(-1).isIntersecting;
  refresh();
}).observe(byId("trends"));
