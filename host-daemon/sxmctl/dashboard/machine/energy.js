// @ts-check
// The watts of all the boards now, and the energy and its cost over a span of time.

/** @import { Energy, PartEnergy, Totals } from "./types.js" */

import { choice, html, prose, show } from "../dom.js";
import { clock } from "../format.js";
import { figure, section } from "./figures.js";
import { Source } from "./source.js";

const SPANS = [
  { label: "Day", since: "24h" },
  { label: "Week", since: "7d" },
  { label: "30 days", since: "30d" },
];
const PRICE = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });

let since = "30d";
/** @type {Source<Totals>} */
const power = new Source("power", 0, draw);
/** @type {Source<Energy>} */
const energy = new Source(`energy?since=${since}`, 15_000, draw);

/** @param {number | null} kwh */
const kilowattHours = (kwh) => figure(kwh, "kWh", kwh !== null && kwh >= 10 ? 1 : 3);

/**
 * @param {number | null} cost
 * @param {Energy} report
 */
const money = (cost, report) => figure(cost, report.currency ?? "", 2);

/** @param {Totals | null} totals */
function totalWatts(totals) {
  const watts = totals?.watts ?? null;
  return [totals?.partial && watts !== null && "≥ ", figure(watts, "W")];
}

/** @param {string} chosen */
function choose(chosen) {
  since = chosen;
  energy.forget(`energy?since=${since}`);
  energy.refresh();
  draw();
}

/** @param {Energy} report */
function parts(report) {
  const isPriced = report.price_per_kwh !== null;
  const all = [...report.gpus, ...report.supplies];
  const hasSeveralBoards = new Set(all.map((each) => each.board)).size > 1;
  /** @param {PartEnergy} each */
  const row = (each) =>
    html(
      "tr",
      {},
      html(
        "th",
        { scope: "row" },
        hasSeveralBoards ? `${each.board} ${each.part}` : each.part,
        report.supplies.includes(each) && html("span.muted", {}, " at the wall, with its GPUs"),
      ),
      html("td.number", {}, kilowattHours(each.kwh)),
      isPriced && html("td.number", {}, money(each.cost, report)),
    );
  return html("table", {}, html("tbody", {}, all.map(row)));
}

/** @param {Energy} report */
function notes(report) {
  const price =
    report.price_per_kwh === null
      ? "For the cost, put `energy: {price_per_kwh: 0.30, currency: EUR}` in the config file."
      : `At ${PRICE.format(report.price_per_kwh)} ${report.currency ?? ""} a kWh.`;
  const span = report.kwh === null ? "Nothing is recorded yet." : `Since ${clock(report.since)}.`;
  return [`${span} ${price}`, ...report.notes];
}

/** @param {unknown} value @param {string} label */
const headline = (value, label) =>
  html("p.figure", {}, html("span", {}, value), html("span.muted", {}, label));

function draw() {
  const [totals, report] = [power.answer, energy.answer];
  const where = totals?.at_the_wall ? "at the wall" : "in all";
  const lacks = totals?.partial ? [`No watts are known for ${totals.missing.join("; ")}.`] : [];
  const title = totals?.boards.map((each) => `${each.name}: ${each.watts?.toFixed(0) ?? "?"} W`);
  show(
    section("total"),
    totals?.boards.length
      ? html(
          "span",
          { title: [...(title ?? []), ...lacks].join("\n") },
          totalWatts(totals),
          ` ${where}`,
        )
      : null,
  );
  const spans = SPANS.map((span) =>
    choice(span.label, span.since === since, () => choose(span.since)),
  );
  const problem = energy.problem ?? power.problem;
  show(
    section("energy"),
    html(
      "header",
      {},
      html("h2", {}, (totals?.boards.length ?? 0) > 1 ? "Energy of all boards" : "Energy"),
      html("div.choices", { role: "group", "aria-label": "Span" }, spans),
    ),
    html(
      "div.figures",
      {},
      headline(totalWatts(totals), `now, ${where}`),
      headline(kilowattHours(report?.kwh ?? null), "used by the GPUs"),
      report && report.price_per_kwh !== null && headline(money(report.cost, report), "its cost"),
    ),
    report && parts(report),
    [...lacks, ...(report ? notes(report) : [])].map((note) =>
      html("p.muted.note", {}, prose(note)),
    ),
    problem && html("p.problem.note", {}, prose(problem)),
  );
}

/** @param {boolean} isLive */
export function showEnergy(isLive) {
  power.follow(isLive);
  energy.follow(isLive);
  draw();
}
