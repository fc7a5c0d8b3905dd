// The worst that is wrong with any board, whichever one is being looked at.

import { clock } from "./format.js";
import { hasMcu } from "./parts.js";
import { chosenId, state } from "./watch.js";

const ALONE = "An MCU that has power goes on protecting its GPUs alone.";
const UNGUARDED = "If the daemon has stopped, it neither caps a hot GPU nor notifies you.";

const chosenFirst = (chosen) => (chosen ? [...new Set([chosen, ...state.boards])] : state.boards);

function whyAway({ id, name, device }) {
  const problem = state.ports.find((port) => port.device === device)?.problem;
  const which = device ? `${name} on ${device}` : name;
  const advice = `If it is gone for good, run \`sxmctl board forget ${id}\`.`;
  return `${which}: ${problem ?? "no answer; check the USB cable"}. ${advice}`;
}

/** {what, why, board}, or null. */
export function loss(chosen) {
  if (state.daemon === "lost") {
    const since = state.heardAt ? ` since ${clock(state.heardAt)}` : "";
    const why = `No answer${since}, so nothing here is current. Check the network and \`sxmctl serve\`.`;
    const meanwhile = state.boards.some(hasMcu) ? ALONE : UNGUARDED;
    return { what: "Daemon lost", why: `${why} ${meanwhile}`, board: chosen };
  }
  if (state.daemon !== "live") return null;
  const away = chosenFirst(chosen).filter((board) => !board.connected);
  if (away.length) {
    const why = [...away.map(whyAway), away.some(hasMcu) && ALONE].filter(Boolean).join(" ");
    return { what: "Board lost", why, board: away[0] };
  }
  if (chosen || !chosenId()) return null;
  const why = `The daemon has not seen ${chosenId().slice(0, 32)}, or has forgotten it.`;
  return { what: "No such board", why };
}

/** The critical faults of each board that has any, as [board, faults]. */
export const criticals = (chosen) =>
  chosenFirst(chosen)
    .map((board) => [board, board.faults.filter((fault) => fault.severity === "critical")])
    .filter(([, faults]) => faults.length);

function worstFault(chosen) {
  for (const health of ["critical", "warning"]) {
    const board = chosenFirst(chosen).find((each) => each.health === health);
    if (board) return { what: health.toUpperCase(), board };
  }
  return null;
}

export function pageTitle(chosen) {
  const { what, board } = loss(chosen) ?? worstFault(chosen) ?? { board: chosen };
  return [what, board?.name, "sxmctl"].filter(Boolean).join(" · ");
}
