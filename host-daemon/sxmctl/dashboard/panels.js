// A set of charts, one for each kind of reading, with legends that work by keyboard.

import { choice, html, show } from "./dom.js";
import { QUANTITIES, digits } from "./format.js";
import { gpuSensors, partOf, quantityOf } from "./parts.js";
import { erase, plot } from "./plot.js";

const NUMBERED_HUES = 4;

/** gpuN and fanN share a colour. */
function hueOf(part, board) {
  const number = part.match(/\d+$/)?.[0];
  const isSupply = board.parts[part]?.kind === "supply";
  if (number && isSupply) return number % 2 ? "--series-other" : "--series-plain";
  if (number) return `--series-${number % NUMBERED_HUES}`;
  return ["inlet", "supply"].includes(board.parts[part]?.kind) ? "--series-plain" : "--series-other";
}

function extremes({ mean, min = mean, max = mean }, quantity) {
  const known = [...min, ...max].filter((each) => each !== null);
  if (!known.length) return "no data";
  const ends = [Math.min(...known), Math.max(...known)].map((each) => digits(each, quantity));
  return [...new Set(ends)].join(" to ");
}

class Panel {
  #chosen = null;
  #toggled = new Map();
  #head = html("header");
  #legend = html("div.legend");
  chart = html("div.chart", { role: "img" });

  constructor(title) {
    this.title = title;
    this.element = html(
      "figure.panel",
      { hidden: true, "aria-label": title },
      this.#head,
      this.chart,
      this.#legend,
    );
  }

  /** A low rail would flatten the 12 V ones, so it starts hidden. */
  #isShown(part, board) {
    return (
      this.#toggled.get(part) ??
      (this.title !== "Voltage" || ["gpu", "supply"].includes(board.parts[part]?.kind))
    );
  }

  async draw(board, series) {
    const sensorsOf = (quantity) =>
      Object.keys(series.sensors)
        .filter((name) => quantityOf(name) === quantity)
        .sort();
    const hasGpuValues = (quantity) =>
      gpuSensors(board, series.sensors, quantity).some((name) =>
        series.sensors[name].mean.some((each) => each !== null),
      );
    const offered = Object.keys(QUANTITIES).filter(
      (quantity) => QUANTITIES[quantity].dashboard.chart === this.title && sensorsOf(quantity).length,
    );
    this.element.hidden = !offered.length;
    if (!offered.length) return;
    const quantity = offered.includes(this.#chosen)
      ? this.#chosen
      : (offered.find(hasGpuValues) ?? offered[0]);
    const { unit, decimals, dashboard } = QUANTITIES[quantity];
    const lines = sensorsOf(quantity).map((name) => ({
      ...series.sensors[name],
      name: partOf(name),
      hue: hueOf(partOf(name), board),
    }));
    const redrawAfter = (change) => () => {
      change();
      this.draw(board, series);
    };
    const option = (each) =>
      choice(
        QUANTITIES[each].dashboard.label,
        each === quantity,
        redrawAfter(() => (this.#chosen = each)),
      );
    const key = ({ name, hue, ...values }) =>
      choice(
        [
          html("i", { style: `background: var(${hue})` }),
          name,
          html("span.muted", {}, ` ${extremes(values, quantity)}`),
        ],
        this.#isShown(name, board),
        redrawAfter(() => this.#toggled.set(name, !this.#isShown(name, board))),
      );
    show(
      this.#head,
      html("h3", {}, this.title, html("span.muted", {}, ` ${unit}`)),
      offered.length > 1 && html("div.choices", {}, offered.map(option)),
    );
    show(this.#legend, lines.map(key));
    this.chart.ariaLabel = `${this.title} in ${unit}, over time`;
    const scale = { unit, decimals, span: dashboard.span };
    await plot(
      this.chart,
      series,
      lines.filter(({ name }) => this.#isShown(name, board)),
      scale,
    );
  }
}

export class Panels {
  #panels = [];
  element = html("div.panels");

  /** `series` has `x`, and by sensor a `mean` for each x, and maybe a `min` and a `max`. */
  async draw(board, series) {
    for (const { dashboard } of Object.values(QUANTITIES)) {
      if (this.#panels.some((panel) => panel.title === dashboard.chart)) continue;
      this.#panels.push(new Panel(dashboard.chart));
      this.element.append(this.#panels.at(-1).element);
    }
    await Promise.all(this.#panels.map((panel) => panel.draw(board, series)));
  }

  close() {
    this.#panels.forEach((panel) => erase(panel.chart));
  }
}
