// The worst that is wrong with any board, whichever one is being looked at.

import { clock } from "./format.js";
import { chosenId, state } from "./watch.js";

const ALONE = "An MCU that has power goes on protecting its GPUs alone.";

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
    return { what: "Daemon lost", why: `${why} ${ALONE}`, board: chosen };
  }
  if (state.daemon !== "live") return null;
  if (!chosen && chosenId()) {
    const why = `The daemon has not seen ${chosenId().slice(0, 32)}, or has forgotten it.`;
    return { what: "Board lost", why: `${why} ${ALONE}` };
  }
  const away = chosenFirst(chosen).filter((board) => !board.connected);
  if (!away.length) return null;
  return { what: "Board lost", why: [...away.map(whyAway), ALONE].join(" "), board: away[0] };
}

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
