// @ts-check
// The edits of fan curves that are not yet applied, and what the daemon makes of their text.
// The browser stores them, so that they outlast a reload.

/** @import { Board, CurveCheck, Points } from "./machine/types.js" */

import { boardPath, read } from "./api.js";

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {Points} points those of the last text that was a curve
 */

const PATIENCE = { timeoutMs: 4000 };

/** @type {{path: string | null, check: CurveCheck | null}} */
let latest = { path: null, check: null };
let isAsking = false;

/** @param {Board} board @param {string} zone */
const keyOf = (board, zone) => `sxmctl-curve/${board.id}/${zone}`;

/**
 * @param {Board} board
 * @param {string} zone
 * @returns {Draft | null}
 */
export const draftOf = (board, zone) =>
  JSON.parse(localStorage.getItem(keyOf(board, zone)) ?? "null");

/** @param {Board} board @param {string} zone @param {Draft} draft */
export function keepDraft(board, zone, draft) {
  localStorage.setItem(keyOf(board, zone), JSON.stringify(draft));
}

/**
 * Drops the draft only if it has that text, so that a later edit stays.
 * @param {Board} board
 * @param {string} zone
 * @param {string | undefined} text
 */
export function dropDraft(board, zone, text) {
  if (draftOf(board, zone)?.text === text) localStorage.removeItem(keyOf(board, zone));
}

/** @param {Board} board @param {string} text */
const checkPath = (board, text) =>
  `${boardPath(board, "curve-check")}?${new URLSearchParams({ text })}`;

/**
 * @param {Board} board
 * @param {string} text
 * @returns {Promise<CurveCheck>}
 */
export const checkCurve = (board, text) => read(checkPath(board, text), PATIENCE);

/**
 * The latest check, which is of an earlier text until the daemon has answered for this one.
 * @param {Board} board
 * @param {string} text
 * @param {() => void} onAnswer
 */
export function latestCheck(board, text, onAnswer) {
  const path = checkPath(board, text);
  if (latest.path !== path && !isAsking && board.connected) {
    isAsking = true;
    checkCurve(board, text).then(
      (check) => {
        [latest, isAsking] = [{ path, check }, false];
        onAnswer();
      },
      (error) => {
        const check = { points: null, problem: error.message, warnings: {} };
        [latest, isAsking] = [{ path: null, check }, false]; // the next poll asks again
      },
    );
  }
  return { ...latest.check, isCurrent: latest.path === path };
}
