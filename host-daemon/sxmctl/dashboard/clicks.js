// @ts-check
// The first click of a double click can open or close a dialog. The second must then not press
// whatever has come to lie under the pointer, which could be the button that cuts the power.

/** @type {Element | null} */
let first = null;

/** @param {MouseEvent} event */
function dropStrayClick(event) {
  const pressed = event.target instanceof Element ? event.target.closest("button, a, label") : null;
  if (event.detail <= 1) first = pressed;
  else if (pressed !== first) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("click", dropStrayClick, { capture: true });
