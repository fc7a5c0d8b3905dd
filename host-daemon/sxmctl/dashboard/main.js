// Draws every section from the one state, after each poll.

import "./clicks.js";
import { showCurve } from "./curve-editor.js";
import { byId } from "./dom.js";
import { showEvents, showFaults } from "./events.js";
import { showFrame, unlock } from "./frame.js";
import { showHeadline } from "./headline.js";
import { showMachine } from "./machine/machine.js";
import { showPicture } from "./picture.js";
import { keepingPlace } from "./place.js";
import { showTrends } from "./trends.js";
import { chosenBoard, eventsOf, fileOf, pollNow, state, watch } from "./watch.js";

function draw() {
  const board = chosenBoard();
  showFrame(board);
  showMachine(state.boards, state.daemon === "live");
  byId("board").hidden = !board;
  if (!board) return;
  byId("board").classList.toggle("away", !board.connected);
  showHeadline(board);
  showFaults(board);
  showPicture(board, fileOf(board));
  showCurve(board);
  showEvents(board, eventsOf(board));
  showTrends(board);
}

addEventListener("hashchange", () => {
  draw();
  pollNow();
});
document.addEventListener("visibilitychange", () => state.daemon !== "locked" && pollNow());

watch(() => {
  keepingPlace(chosenBoard()?.connected === false, draw);
  if (state.daemon === "locked") unlock();
});
