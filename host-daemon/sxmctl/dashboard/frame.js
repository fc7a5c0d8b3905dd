// What surrounds a board: the list of boards, the link's state, and the banner for a loss.

import { criticals, loss, pageTitle } from "./alarm.js";
import { button, byId, html, prose, show } from "./dom.js";
import { askForToken, forgetToken, heldToken, keepToken } from "./token.js";
import { pollNow, state } from "./watch.js";

const LINK = {
  starting: ["unknown", "Connecting"],
  live: ["ok", "Daemon up"],
  lost: ["critical", "Daemon lost"],
  locked: ["warning", "Locked"],
};

export async function unlock() {
  if (document.querySelector("dialog")) return;
  const entered = await askForToken({ toRead: true, refusal: heldToken() && state.refusal });
  if (!entered) return;
  keepToken(entered);
  pollNow();
}

function tab(board, chosen) {
  const away = state.daemon === "live" ? ["critical", "lost"] : ["unknown", "no data"];
  const [level, word] = board.connected ? [board.health, board.health] : away;
  return html(
    "a",
    { href: `#${board.id}`, "aria-current": board === chosen && "page", title: board.name },
    html("span.dot", { "data-level": level }),
    html("span.name", {}, board.name),
    word !== "ok" && html("span.tag", { "data-level": level }, word),
  );
}

function alarm([board, faults]) {
  const first =
    faults.find((fault) => fault.kind === "cannot-cut-power") ??
    faults.find((fault) => fault.latched) ??
    faults[0];
  return html(
    "a",
    { href: `#${board.id}`, onclick: () => scrollTo(0, 0) },
    html("b", {}, `Critical on ${board.name}`),
    `: ${first.headline}`,
    faults.length > 1 && ` (1 of ${faults.length} critical faults)`,
  );
}

function withoutBoard() {
  if (state.daemon === "locked") {
    return [
      html("h1", {}, "Locked"),
      html("p", {}, "Over a network or beside a reverse proxy, reading needs a token too."),
      button("Enter a token", unlock, { class: "primary" }),
    ];
  }
  const ports = state.ports
    .filter((port) => port.problem || !port.board)
    .map(({ device, problem }) =>
      html("li", {}, html("code", {}, device), " ", prose(problem ?? "connecting")),
    );
  if (state.boards.length) {
    return [
      html("h1", {}, "That board is not here"),
      ports.length > 0 && html("ul", {}, ports),
      html("p.muted", {}, "It appears as soon as it answers. The tabs above have the others."),
    ];
  }
  return [
    html("h1", {}, "No board yet"),
    ports.length
      ? html("ul", {}, ports)
      : html(
          "p",
          {},
          prose("No NVIDIA GPU has been reported, and no Pico is on USB. "),
          prose("Install the driver, or start a guest's `sxmctl gpu feed`. "),
          prose("A new Pico needs `sxmctl flash` first."),
        ),
    html("p.muted", {}, "The daemon keeps trying, and a board appears here as soon as it answers."),
  ];
}

function forget() {
  forgetToken();
  pollNow();
}

export function showFrame(board) {
  const [level, word] = LINK[state.daemon];
  const lost = loss(board);
  const hasOthers = state.boards.some((each) => each !== board);
  show(byId("boards"), hasOthers && state.boards.map((each) => tab(each, board)));
  show(
    byId("session"),
    html("span.link", {}, html("span.dot", { "data-level": level }), word),
    heldToken() && button("Forget token", forget, { class: "quiet" }),
  );
  show(
    byId("banner"),
    lost && html("p", {}, html("strong", {}, lost.what), html("span", {}, prose(lost.why))),
    criticals(board).map(alarm),
  );
  show(
    byId("ports"),
    !board &&
      ["live", "locked"].includes(state.daemon) &&
      html("div.card.empty", {}, withoutBoard()),
  );
  document.title = pageTitle(board);
}
