// Power actions: a confirmation, and a second one to force what the board refuses.

import { boardPath, write } from "./api.js";
import { acknowledgement, ask, attempt, toast } from "./dialog.js";
import { button, html, prose } from "./dom.js";
import { outcomeOf } from "./outcome.js";
import { pollNow } from "./watch.js";

const ACTIONS = {
  clear: {
    label: "Clear faults",
    effect:
      "What the faults cut comes back on, unless you have turned it off. Fix the cause first.",
  },
  on: {
    label: "Power on",
    effect:
      "The fans start, and then the power sequence runs. A running host must reboot to see the GPUs.",
    withRelay:
      "The relay closes, and the supply follows the host again. A running host must reboot to see the GPUs.",
  },
  cycle: {
    label: "Power cycle",
    effect: "Every GPU loses power for three seconds, and the work on it is lost.",
    cuts: true,
  },
  off: {
    label: "Power off",
    effect:
      "Every GPU loses power, and the work on it is lost. The board stays off until you turn it on.",
    cuts: true,
  },
};

function askToForce(board, label, refusal) {
  return ask({
    title: `Refused by ${board.name}`,
    body: [
      html("p.problem", {}, prose(refusal.replace("use --force", "force it"))),
      acknowledgement("I accept the risk, and want to cut the power anyway"),
    ],
    confirm: `Force ${label.toLowerCase()}`,
    danger: true,
  });
}

async function act(board, action) {
  const { label, cuts, withRelay, effect: usual } = ACTIONS[action];
  const effect = (board.power_control.relay && withRelay) || usual;
  const what = `${board.name}: ${label.toLowerCase()}`;
  const send = (force) => write(what, "POST", boardPath(board, "power"), { action, force });
  const body = html("p", {}, effect);
  if (!(await ask({ title: `${what}?`, body, confirm: label, danger: cuts }))) return;
  const taken = await send(false).catch(async (error) => {
    if (!error.force) throw error;
    return (await askToForce(board, label, error.message)) && send(true);
  });
  if (!taken) return;
  pollNow();
  toast(`${board.name}: ${await outcomeOf(taken, what)}`);
  pollNow();
}

export function powerButtons(board) {
  const offered = {
    clear: board.power === "fault" || board.faults.some((fault) => fault.clearable),
    on: board.power !== "on",
    cycle: board.power !== "off",
    off: board.power !== "off",
  };
  const failure = (label) => `${board.name}: ${label.toLowerCase()} did not succeed`;
  return Object.entries(ACTIONS).map(([action, { label }]) =>
    button(label, () => attempt(failure(label), () => act(board, action)), {
      disabled: !offered[action],
    }),
  );
}
