// The last minutes of one board, from the page's own polls. History fills in what it missed,
// which includes each peak between two polls.

import { boardPath, read } from "./api.js";

const WINDOW_S = 300;
const LEAST_SHOWN_MS = 60_000;
const GAP_MS = 5000;
const REFILL_MS = 5000;
const OVERLAP_S = 3;
const HALF_A_STEP_MS = 500;
const HISTORY_PATIENCE_MS = 1500;

export class Live {
  #rows = []; // [time, {sensor: [mean, min, max]}]
  #heardAt = 0;
  #filledAt = 0;
  #askedAt = 0;

  add(board) {
    const now = Date.now();
    const values = Object.fromEntries(
      Object.entries(board.sensors).map(([name, { value }]) => [name, [value, value, value]]),
    );
    this.#rows = this.#rows.filter(([time]) => time > now - WINDOW_S * 1000);
    if (board.connected && now - this.#heardAt > GAP_MS) this.#rows.push([now - 1, {}]);
    if (board.connected) this.#heardAt = now;
    this.#rows.push([now, values]);
  }

  async #fillIn(board, askedAt) {
    const seconds = Math.min(WINDOW_S, Math.ceil((askedAt - this.#filledAt) / 1000) + OVERLAP_S);
    const past = await read(
      `${boardPath(board, "history")}?since=${seconds}s&points=${2 * WINDOW_S}`,
    );
    this.#filledAt = askedAt;
    const skew = askedAt - Date.parse(past.until); // the daemon's clock may differ from ours
    const valuesAt = (at) =>
      Object.fromEntries(
        Object.entries(past.sensors).map(([name, { mean, min, max }]) => [
          name,
          [mean[at], min[at], max[at]],
        ]),
      );
    const rows = past.times.map((time, at) => [Date.parse(time) + skew, valuesAt(at)]);
    if (!rows.length) return;
    const [end] = rows.at(-1);
    // History may lag a little behind our polls, and that is no gap.
    const later = this.#rows.filter(
      ([time]) => time > end && (time >= askedAt || time - end > GAP_MS),
    );
    const earlier = this.#rows.filter(([time]) => time < rows[0][0] - HALF_A_STEP_MS);
    this.#rows = [...earlier, ...rows, ...later];
  }

  async series(board) {
    if (board.connected && Date.now() - this.#askedAt > REFILL_MS) {
      this.#askedAt = Date.now();
      await Promise.race([
        this.#fillIn(board, this.#askedAt).catch(() => {}), // without history, the polls must do
        new Promise((resolve) => setTimeout(resolve, HISTORY_PATIENCE_MS)),
      ]);
    }
    const pick = (name, index) => this.#rows.map(([, values]) => values[name]?.[index] ?? null);
    const column = (name) => ({ mean: pick(name, 0), min: pick(name, 1), max: pick(name, 2) });
    const now = Date.now();
    return {
      x: this.#rows.map(([time]) => time),
      range: [Math.min(this.#rows[0][0], now - LEAST_SHOWN_MS), now],
      sensors: Object.fromEntries(Object.keys(board.sensors).map((name) => [name, column(name)])),
    };
  }
}
