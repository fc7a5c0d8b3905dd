// Asks the daemon once a second. Unlike a stream a board, that holds no connection open however
// many boards and tabs there are, and a daemon that hangs shows as a request that times out.

import { boardPath, read } from "./api.js";
import { keepQuantities } from "./format.js";
import { hasMcu, withoutValues } from "./parts.js";

const PERIOD_MS = 1000;
const PATIENCE = { timeoutMs: 4000 };
const EVENTS_SHOWN = 100;
const STARTING_POLLS = 5; // a daemon that has just started may not list `host` or a card yet

export const state = {
  daemon: "starting", // then "live", "lost" or "locked"
  refusal: null, // why it is locked
  heardAt: null,
  boards: [],
  ports: [],
};

const files = new Map();
const events = new Map();

export function chosenId() {
  try {
    return decodeURIComponent(location.hash.slice(1)).toLowerCase();
  } catch {
    return location.hash.slice(1);
  }
}

/** The one in the address, which no other may stand in for; with none there, the first. */
export const chosenBoard = (boards = state.boards) =>
  chosenId()
    ? (boards.find((board) => board.id === chosenId()) ??
      boards.find((board) => board.name.toLowerCase() === chosenId()))
    : boards[0];

export const fileOf = (board) => files.get(board.id)?.document ?? null;
export const eventsOf = (board) => events.get(board.id) ?? [];

/** A write answers with the board as it then is. */
export function accept(changed) {
  state.boards = state.boards.map((board) => (board.id === changed.id ? changed : board));
}

async function updateFile(board) {
  if (!hasMcu(board)) return;
  const boot = board.firmware.boot_id; // a new board file takes a restart
  const held = files.get(board.id);
  // A board that was lost at the daemon's start has no file until it answers.
  if (held?.boot === boot && (held.connected || !board.connected)) return;
  const document = await read(boardPath(board, "config"), PATIENCE).catch((error) => {
    if (error.status !== 409) throw error;
    return null;
  });
  files.set(board.id, { boot, document, connected: board.connected });
}

async function updateEvents(board) {
  const newest = (limit) => read(`${boardPath(board, "events")}?limit=${limit}`, PATIENCE);
  const [latest] = await newest(1);
  const [known] = eventsOf(board);
  if (latest?.id !== known?.id || latest?.time !== known?.time)
    events.set(board.id, await newest(EVENTS_SHOWN));
}

/** The daemon shows less of a board that is away, and its sections would fold up. */
function withLayout(board) {
  const before = !board.connected && state.boards.find((each) => each.id === board.id);
  return before ? { ...withoutValues(before), name: board.name, device: board.device } : board;
}

let startingPolls = 0;

async function poll() {
  try {
    const boards = await read("boards?host=true", PATIENCE);
    // A daemon that was away may have been upgraded.
    if (state.daemon !== "live") keepQuantities(await read("quantities", PATIENCE));
    const isAwaited = state.daemon === "lost" && chosenBoard() && !chosenBoard(boards);
    startingPolls = isAwaited ? startingPolls + 1 : 0;
    if (isAwaited && startingPolls <= STARTING_POLLS) return;
    state.boards = boards.map(withLayout);
    const board = chosenBoard();
    // A board that is found later must not take the place of the one that is being looked at.
    if (board && chosenId() !== board.id) history.replaceState(null, "", `#${board.id}`);
    if (board) await Promise.all([updateFile(board), updateEvents(board)]);
    if (!board || state.boards.some((each) => !each.connected))
      state.ports = await read("ports", PATIENCE);
    Object.assign(state, { daemon: "live", heardAt: Date.now() });
  } catch (error) {
    const locked = error.status === 401;
    const boards = locked ? [] : state.boards.map(withoutValues);
    Object.assign(state, { daemon: locked ? "locked" : "lost", refusal: error.message, boards });
  }
}

let wake = () => {};
export const pollNow = () => wake();

export async function watch(onPoll) {
  for (;;) {
    await poll();
    const pause = new Promise((resolve) => {
      wake = resolve;
      if (state.daemon !== "locked") setTimeout(resolve, PERIOD_MS); // else it waits for a token
    });
    queueMicrotask(onPoll); // an error in drawing must not end the loop
    await pause;
  }
}
