// A fan curve: [°C, duty] points. Each edit gives a new curve that is still valid.

const MAX_POINTS = 16;
const COLDEST = -40;
const HOTTEST = 150;

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const spell = (points) => points.map((point) => point.join(":")).join(" ");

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
