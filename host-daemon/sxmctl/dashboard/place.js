// @ts-check
// Keeps the reader's scroll position and focus while the daemon or the board is away.

const SETTLING_DRAWS = 3; // the panels with routes of their own come back a little later

let drawsLeft = 0;
/** @type {{within: Element, label: string | null} | null} */
let focused = null;

/** @param {Element} control */
const labelOf = (control) => control.getAttribute("aria-label") ?? control.textContent;

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {boolean} isHeld */
function holdHeights(isHeld) {
  const boxes = all("main, #board section");
  const heights = boxes.map((box) => (isHeld ? `${box.getBoundingClientRect().height}px` : ""));
  boxes.forEach((box, index) => (box.style.minHeight = heights[index] ?? ""));
}

/** A button that was removed or disabled has lost the focus. Its successor gets it back. */
function restoreFocus() {
  if (!focused || !document.activeElement?.matches("body, :disabled")) return;
  const { within, label } = focused;
  const buttons = [...within.querySelectorAll("button")];
  buttons.find((each) => labelOf(each) === label)?.focus({ preventScroll: true });
}

/**
 * @param {boolean} isAway
 * @param {() => void} draw
 */
export function keepingPlace(isAway, draw) {
  const anchor = all("#board section").find((each) => each.getBoundingClientRect().bottom > 0);
  const top = scrollY && anchor?.getBoundingClientRect().top;
  if (isAway) {
    if (!drawsLeft) holdHeights(true);
    drawsLeft = SETTLING_DRAWS;
  } else if (drawsLeft && !--drawsLeft) holdHeights(false);
  draw();
  if (drawsLeft) restoreFocus();
  const moved = top && anchor?.offsetHeight ? anchor.getBoundingClientRect().top - top : 0;
  if (Math.abs(moved) >= 1) scrollBy(0, moved);
}

addEventListener("hashchange", () => {
  drawsLeft = 0;
  holdHeights(false);
});
addEventListener("pointerdown", () => (focused = null));
addEventListener("focusin", ({ target }) => {
  const within = target instanceof Element && target.closest("section");
  focused = within ? { within, label: labelOf(target) } : null;
});
