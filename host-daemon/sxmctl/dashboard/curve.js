// A fan curve: [°C, duty] points. Each edit gives a new curve that is still valid.

const MAX_POINTS = 16;
const COLDEST = -40;
const HOTTEST = 150;
const HOT = 80;
const LEAST_WHEN_HOT = 50;

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const spell = (points) => points.map((point) => point.join(":")).join(" ");

/** As in `sxmctl fan curve`. Throws the reason why the text is no curve. */
export function parse(text) {
  const points = text
    .trim()
    .split(/\s+/)
    .map((word) => {
      if (!/^-?\d+(\.\d+)?:\d+(\.\d+)?$/.test(word))
        throw new Error("write points as 40:25 70:60 80:100");
      return word.split(":").map(Number);
    });
  if (points.length < 2 || points.length > MAX_POINTS)
    throw new Error(`a curve needs 2 to ${MAX_POINTS} points`);
  points.forEach(([degrees, duty], index) => {
    const [before, dutyBefore] = points[index - 1] ?? [-Infinity, 0];
    if (degrees < COLDEST || degrees > HOTTEST || duty > 100)
      throw new Error(`${degrees}:${duty} is outside ${COLDEST} to ${HOTTEST} °C or 0 to 100%`);
    if (degrees <= before) throw new Error("temperatures must rise from point to point");
    if (duty < dutyBefore) throw new Error("the curve falls: a hotter GPU must not get less air");
  });
  return points;
}

export function dutyAt(points, degrees) {
  const next = points.findIndex(([each]) => each > degrees);
  if (next <= 0) return points.at(next)[1]; // level beyond its ends
  const [[x0, y0], [x1, y1]] = points.slice(next - 1);
  return y0 + ((y1 - y0) * (degrees - x0)) / (x1 - x0);
}

/** As in `sxmctl fan curve`: it stops nothing. Null for a usual curve. */
export function lowCurveWarning(points) {
  const duty = dutyAt(points, HOT);
  if (duty >= LEAST_WHEN_HOT) return null;
  const unit = points.at(-1)[1] <= 1 ? "; duties are in percent, up to 100" : "";
  const shown = Number(duty.toPrecision(3));
  return `this curve asks for only ${shown}% at ${HOT} °C, so a busy GPU may overheat${unit}`;
}

/** As near as its neighbours allow. */
export function move(points, index, degrees, duty) {
  const [left, least] = points[index - 1] ?? [COLDEST - 1, 0];
  const [right, most] = points[index + 1] ?? [HOTTEST + 1, 100];
  const [low, high] = [Math.floor(left) + 1, Math.ceil(right) - 1];
  const x = low <= high ? clamp(Math.round(degrees), low, high) : points[index][0];
  return points.with(index, [x, clamp(Math.round(duty), least, most)]);
}

/** With one more point, in the middle of the widest step; or null if there is no room. */
export function add(points) {
  const widths = points.slice(1).map(([degrees], index) => degrees - points[index][0]);
  const index = widths.indexOf(Math.max(...widths));
  if (points.length >= MAX_POINTS || widths[index] < 2) return null;
  const [[x0, y0], [x1, y1]] = points.slice(index);
  return points.toSpliced(index + 1, 0, [
    Math.round((x0 + x1) / 2),
    clamp(Math.round((y0 + y1) / 2), y0, y1),
  ]);
}

export const remove = (points, index) => (points.length > 2 ? points.toSpliced(index, 1) : points);
