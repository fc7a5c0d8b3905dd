// @ts-check
// The dialogs that set and lift the budget, the fan limit and the idle clock.

/** @import { Board, Budget, FanLimit, Governor } from "./types.js" */

import { ApiError, write } from "../api.js";
import { ask, toast } from "../dialog.js";
import { html, prose } from "../dom.js";

/** @typedef {Record<string, string>} Entries What is in each field of a form */

/**
 * @typedef {object} Form
 * @property {string} route
 * @property {string} title
 * @property {Board[]} boards those that it can be for
 * @property {Entries} entries at first
 * @property {(entries: Entries) => unknown[]} fields
 * @property {(entries: Entries) => object} request
 */

export const WAKING = "New work on an idle GPU takes up to 1.2 s longer.";

/**
 * @param {string} label
 * @param {string} name
 * @param {Entries} entries
 * @param {object} attributes
 */
const field = (label, name, entries, attributes) =>
  html("label", {}, label, html("input", { name, value: entries[name], ...attributes }));

const NUMBER = { type: "number", step: "any", required: true, autofocus: true };

/**
 * With only one board, there is nothing to choose.
 * @param {Board[]} boards
 * @param {string} all the words for every one of them
 * @param {Entries} entries
 */
function boardChoice(boards, all, entries) {
  if (boards.length < 2 && !entries.board) return null;
  const options = [{ id: "", name: all }, ...boards].map(({ id, name }) =>
    html("option", { value: id, selected: id === entries.board }, name),
  );
  return html("label", {}, "For", html("select", { name: "board" }, options));
}

/**
 * Asks again after a refusal, with the daemon's reason and with what was typed.
 * @param {Form} form
 * @returns {Promise<Governor | null>} null if the user gave up
 */
async function submit({ route, title, boards, entries, fields, request }) {
  let refusal = "";
  for (;;) {
    const body = [refusal && html("p.problem", {}, prose(refusal)), fields(entries)];
    const data = await ask({ title, body, confirm: "Set" });
    if (!data) return null;
    entries = Object.fromEntries(data);
    const board = boards.find((each) => each.id === entries.board);
    const what = `The ${title.toLowerCase()}${board ? ` of ${board.name}` : ""}`;
    try {
      const view = await write(what, "PUT", `governor/${route}`, request(entries));
      toast(`${what} is stored`); // the panel shows whether it then holds
      return view;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      refusal = error.message;
    }
  }
}

/**
 * @param {Board[]} boards those with GPUs
 * @param {Budget | undefined} now
 */
export const setBudget = (boards, now) =>
  submit({
    route: "budget",
    title: "Power budget",
    boards,
    entries: { watts: `${now?.watts ?? ""}`, board: now?.board ?? "" },
    fields: (entries) => [
      html("p", {}, "The GPUs share it, and what idle ones leave goes to the busy ones."),
      field("Watts", "watts", entries, NUMBER),
      boardChoice(boards, "All the GPUs", entries),
      html("p.muted", {}, "It counts the GPUs alone, without the host or the supplies' losses."),
    ],
    request: ({ watts, board }) => ({ watts: Number(watts), board: board || null }),
  });

/**
 * @param {Board[]} boards those with fans
 * @param {FanLimit | undefined} now
 */
export const setFanLimit = (boards, now) =>
  submit({
    route: "fan-limit",
    title: "Fan limit",
    boards,
    entries: { duty: `${now?.duty ?? ""}`, between: now?.between ?? "", board: "" },
    fields: (entries) => [
      html(
        "p",
        {},
        "The fans stay under it, and the GPUs are slowed to suit. A failsafe beats it.",
      ),
      field("Highest duty, in percent", "duty", entries, NUMBER),
      field("Hours, by the daemon's clock; empty for all day", "between", entries, {
        placeholder: "22:00-07:00",
        autocomplete: "off",
      }),
      boardChoice(boards, "Every board", entries),
    ],
    request: ({ duty, between, board }) => ({
      duty: Number(duty),
      between: between?.trim() || null,
      board: board || null,
    }),
  });

/** @param {number | null} now */
export const setIdleClock = (now) =>
  submit({
    route: "idle-clock",
    title: "Idle clock",
    boards: [],
    entries: { clock: `${now ?? 135}` },
    fields: (entries) => [
      html("p", {}, "A GPU with no work is held at this clock, to save power. ", WAKING),
      field("MHz", "clock", entries, { ...NUMBER, step: 1 }),
    ],
    request: ({ clock }) => ({ clock: Number(clock) }),
  });

/**
 * @param {string} route
 * @param {object} request
 * @param {string} what
 * @param {string} effect
 * @returns {Promise<Governor | null>} null if the user gave up
 */
export async function lift(route, request, what, effect) {
  const body = html("p", {}, effect);
  if (!(await ask({ title: `Lift the ${what}?`, body, confirm: "Lift" }))) return null;
  const view = await write(`Lifting the ${what}`, "PUT", `governor/${route}`, request);
  toast(`The ${what} is lifted`);
  return view;
}
