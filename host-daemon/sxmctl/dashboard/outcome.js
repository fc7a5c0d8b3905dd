// @ts-check
// Follows a power command that a board has taken, until the daemon knows how it has ended.

/** @import { Board } from "./machine/types.js" */

import { ApiError, boardPath, read } from "./api.js";
import { NO_ANSWER, whilePending } from "./pending.js";

const PERIOD_MS = 400;
const PATIENCE = { timeoutMs: 4000 };

/**
 * Resolves to the daemon's words for a success, and rejects with those for a failure.
 * @param {Board} board as the command's request answered
 * @param {string} what
 */
export const outcomeOf = (board, what) =>
  whilePending(what, async (say) => {
    let { command } = board;
    let progress = command?.message;
    while (command && command.time === board.command?.time) {
      if (command.state === "done") return command.message;
      if (command.state === "failed") throw new Error(command.message);
      say(progress ?? NO_ANSWER);
      await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
      try {
        ({ command } = await read(boardPath(board), PATIENCE));
        progress = command?.message;
      } catch (error) {
        if (!(error instanceof ApiError) || error.status) throw error;
        progress = undefined;
      }
    }
    const why = command ? "a later command has replaced it" : "the daemon has restarted";
    throw new Error(`its outcome is not known, since ${why}; the page shows the power as it is now`);
  });
