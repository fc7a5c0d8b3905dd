// The flight recorder: a fault's explanation, and the seconds around it as charts.

import { boardPath, read } from "./api.js";
import { ask } from "./dialog.js";
import { html, prose } from "./dom.js";
import { clock } from "./format.js";
import { Panels } from "./panels.js";
import { whilePending } from "./pending.js";

function seriesOf(recording, { event, part, kind }) {
  const sameFault = (each) => each.part === part && each.kind === kind;
  const sameEvent = (each) => sameFault(each) && each.sequence === event?.sequence;
  const trigger =
    recording.events.find(sameEvent) ?? recording.events.find(sameFault) ?? recording.events[0];
  return {
    x: recording.uptimes.map((uptime) => uptime - trigger.uptime),
    sensors: Object.fromEntries(
      Object.entries(recording.sensors).map(([name, mean]) => [name, { mean }]),
    ),
    mark: `${trigger.part} ${trigger.kind}`,
  };
}

async function fill(content, panels, board, event) {
  const found = await read(`${boardPath(board, "explanation")}?event=${event.id}`);
  content.replaceChildren(
    html("p", {}, html("strong", {}, prose(found.summary))),
    html("p.muted", {}, found.message !== found.summary && prose(found.message ?? "")),
  );
  if (found.recording === null) {
    content.append(
      html("p.muted", {}, "There is no recording of this. A Pico records critical faults and sags."),
    );
    return;
  }
  const boot = new URLSearchParams(found.boot_id ? { boot_id: found.boot_id } : {});
  const recording = await read(`${boardPath(board, "recordings", found.recording)}?${boot}`);
  const findings = found.findings.filter((each) => !found.summary.includes(each));
  content.append(
    panels.element,
    html(
      "ul",
      {},
      findings.map((each) => html("li", {}, prose(each))),
    ),
  );
  await panels.draw(board, seriesOf(recording, found));
}

export async function explainEvent(board, event) {
  const content = html(
    "div.explanation",
    { tabindex: -1, autofocus: true },
    html("p.muted", {}, "Fetching the recording…"),
  );
  const panels = new Panels();
  const title = `${board.name}: the fault at ${clock(event.time)}`;
  const filled = fill(content, panels, board, event).catch((error) =>
    content.append(html("p.problem", {}, prose(error.message))),
  );
  await Promise.all([filled, ask({ title, body: content, wide: true })]);
  panels.close();
}

export async function explainFault(board, { part, kind }) {
  const events = await whilePending(`${board.name}: finding the fault`, () =>
    read(boardPath(board, "events")),
  );
  const beginning = events.find(
    (event) => event.active && event.part === part && event.kind === kind,
  );
  if (!beginning) throw new Error("its beginning is no longer in the log; try `sxmctl explain`");
  await explainEvent(board, beginning);
}
