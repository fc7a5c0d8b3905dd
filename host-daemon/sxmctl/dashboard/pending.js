// @ts-check
// A notice for each request that the user is waiting for, from the click until its outcome.

import { html, prose, show } from "./dom.js";
import { section } from "./machine/figures.js";

const SLOW_MS = 4000;

export const NO_ANSWER = "still pending; the daemon has not answered yet";

/**
 * Shows `what` until `work` has ended. The work can `say` how far it has come.
 * @template Result
 * @param {string} what
 * @param {(say: (progress: string) => void) => Promise<Result>} work
 */
export async function whilePending(what, work) {
  const notice = section("pending").appendChild(html("p"));
  /** @param {string} progress */
  const say = (progress) => {
    clearTimeout(slow);
    show(notice, `${what}: `, prose(progress));
  };
  const slow = setTimeout(say, SLOW_MS, NO_ANSWER);
  show(notice, `${what}: pending…`);
  try {
    return await work(say);
  } finally {
    clearTimeout(slow);
    notice.remove();
  }
}
