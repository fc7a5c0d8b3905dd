// @ts-check
// The governor's three limits: what is set, whether it holds, and the buttons that change it.

/** @import { Board, Budget, FanLimit, Governor } from "./types.js" */

import { attempt } from "../dialog.js";
import { button, html, prose, show } from "../dom.js";
import { figure, section, tag } from "./figures.js";
import { WAKING, lift, setBudget, setFanLimit, setIdleClock } from "./limit-forms.js";
import { Source } from "./source.js";

const FAN_LIMIT_STATES = /** @type {const} */ ({
  "in-force": ["ok", "in force"],
  "outside-hours": ["unknown", "not now"],
  starting: ["unknown", "starting"],
  suspended: ["warning", "suspended"],
});

/** @type {Source<Governor>} */
const governor = new Source("governor", 0, draw);
/** @type {Board[]} */
let boards = [];

/** @param {string} id */
const nameOf = (id) => boards.find((board) => board.id === id)?.name ?? id;
const withGpus = () => boards.filter((board) => Object.keys(board.gpus).length);
const withFans = () => boards.filter((board) => Object.keys(board.fans).length);

/**
 * @param {"Set" | "Lift"} verb
 * @param {string} what
 * @param {(what: string) => Promise<Governor | null>} change
 */
function changeButton(verb, what, change) {
  const act = async () => {
    const changed = await change(what);
    if (changed) governor.accept(changed);
  };
  return button(`${verb}…`, () => attempt(`The ${what} was not changed`, act), {
    class: verb === "Lift" && "quiet",
    "aria-label": `${verb} the ${what}`,
  });
}

/**
 * @param {Governor} view
 * @param {string} word for when the GPUs have taken their caps
 */
function capsTag(view, word) {
  if (view.problems.length) return tag("warning", "not in force on every GPU");
  const isHeard = boards.some((board) =>
    Object.values(board.gpus).some((gpu) => gpu.status === "ok"),
  );
  if (!isHeard) return tag("warning", "no GPU answers");
  return view.is_applied ? tag("ok", word) : tag("unknown", "being applied");
}

/**
 * @param {unknown[]} setting
 * @param {unknown} lifter
 * @param {string | null} detail
 * @param {string | null} problem
 */
const entry = (setting, lifter, detail, problem) =>
  html(
    "li",
    {},
    html("div.row", {}, html("p", {}, setting), lifter),
    detail && html("p.muted.note", {}, detail),
    problem && html("p.problem.note", {}, prose(problem)),
  );

/**
 * @param {Budget} budget
 * @param {Governor} view
 */
function budgetEntry(budget, view) {
  const { board, watts, used_watts, cap_watts, problem } = budget;
  const whose = board ? nameOf(board) : "all the GPUs";
  const name = board || view.budgets.length > 1 ? `budget of ${whose}` : "budget";
  const effect = "The GPUs may then draw all that their caps and any other budget allow.";
  const share = cap_watts === null ? "" : `; a busy GPU gets ${cap_watts.toFixed(0)} W`;
  return entry(
    [
      figure(watts, "W"),
      ` for ${whose} `,
      problem ? tag("warning", "exceeded") : capsTag(view, "in force"),
    ],
    changeButton("Lift", name, (what) => lift("budget", { watts: null, board }, what, effect)),
    `${used_watts.toFixed(0)} W in use${share}`,
    problem,
  );
}

/** @param {FanLimit} limit */
function fanLimitEntry({ board, duty, between, state, problem }) {
  const isAlone = withFans().length < 2;
  const hours = between ? `from ${between.replace("-", " to ")}` : "all day";
  const [level, word] = FAN_LIMIT_STATES[state];
  const request = { duty: null, board: isAlone ? null : board };
  const effect = "The fans follow their curves again, and the GPUs speed up.";
  return entry(
    [figure(duty, "%"), ` ${hours}${isAlone ? "" : ` on ${nameOf(board)}`} `, tag(level, word)],
    changeButton("Lift", isAlone ? "fan limit" : `fan limit of ${nameOf(board)}`, (what) =>
      lift("fan-limit", request, what, effect),
    ),
    null,
    problem,
  );
}

/** @param {Governor} view */
function idleClockEntries(view) {
  if (view.idle_clock === null) return [];
  const effect = "Idle GPUs go back to their usual clocks.";
  const lifter = changeButton("Lift", "idle clock", (what) =>
    lift("idle-clock", { clock: null }, what, effect),
  );
  return [entry([figure(view.idle_clock, "MHz"), " ", capsTag(view, "on")], lifter, WAKING, null)];
}

/**
 * @param {string} title
 * @param {unknown} setter
 * @param {unknown[]} entries
 * @param {string} withNone
 */
const group = (title, setter, entries, withNone) =>
  html(
    "div.limit",
    { role: "group", "aria-label": title },
    html("div.row", {}, html("h3", {}, title), setter),
    entries.length ? html("ul", {}, entries) : html("p.muted.note", {}, withNone),
  );

/** @param {Governor} view */
function groups(view) {
  const hasFans = withFans().length > 0;
  return [
    group(
      "Power budget",
      changeButton("Set", "budget", () => setBudget(withGpus(), view.budgets[0])),
      view.budgets.map((budget) => budgetEntry(budget, view)),
      "None. Each GPU may draw up to its own cap.",
    ),
    group(
      "Fan limit",
      hasFans &&
        changeButton("Set", "fan limit", () => setFanLimit(withFans(), view.fan_limits[0])),
      view.fan_limits.map(fanLimitEntry),
      hasFans ? "None. The fans follow their curves." : "It needs a Pico that runs the fans.",
    ),
    group(
      "Idle clock",
      changeButton("Set", "idle clock", () => setIdleClock(view.idle_clock)),
      idleClockEntries(view),
      "Off.",
    ),
    view.problems.map((problem) => html("p.problem.note", {}, prose(problem))),
  ];
}

function draw() {
  const view = governor.answer;
  const isShared = new Set([...withGpus(), ...withFans()]).size > 1;
  show(
    section("limits"),
    html("header", {}, html("h2", {}, isShared ? "Limits of all boards" : "Limits")),
    view ? groups(view) : html("p.muted", {}, prose(governor.problem ?? "Not known now.")),
  );
}

/**
 * @param {Board[]} current
 * @param {boolean} isLive
 */
export function showLimits(current, isLive) {
  boards = current;
  governor.follow(isLive);
  draw();
}
