/* Turns mouse, touch and keys on a surface into pans, zooms and taps. Only Viewer uses it.
 *
 *   watchGestures(surface, { pan(dx, dy), zoom(factor, x, y), tap(x, y), fit() })
 *
 * Positions are in CSS pixels from the surface's top left corner.
 */

function watchGestures(surface, actions) {
  const TAP_SLOP = 6; // px that a finger may wander and still tap
  const KEY_STEP = 60; // px
  const pointers = new Map();
  let travelled = 0;

  function place(event) {
    const corner = surface.getBoundingClientRect();
    return { x: event.clientX - corner.left, y: event.clientY - corner.top };
  }

  /** The middle of the fingers that are down, and how far apart they are. */
  function grip() {
    const [first, second = first] = pointers.values();
    const spread = Math.hypot(first.x - second.x, first.y - second.y);
    return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, spread };
  }

  surface.addEventListener("pointerdown", event => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    travelled = pointers.size > 1 ? Infinity : 0;
  });
  surface.addEventListener("pointermove", event => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, place(event));
    const after = grip();
    travelled += Math.hypot(after.x - before.x, after.y - before.y);
    if (travelled <= TAP_SLOP) return;
    actions.pan(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) actions.zoom(after.spread / before.spread, after.x, after.y);
  });
  surface.addEventListener("pointerup", event => {
    const { x, y } = place(event);
    if (pointers.delete(event.pointerId) && travelled <= TAP_SLOP) actions.tap(x, y);
  });
  surface.addEventListener("pointercancel", event => pointers.delete(event.pointerId));

  surface.addEventListener("wheel", event => {
    event.preventDefault();
    const { x, y } = place(event);
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 30 * event.deltaY;
    actions.zoom(Math.exp(-pixels / 300), x, y);
  }, { passive: false });

  surface.addEventListener("keydown", event => {
    const middle = [surface.clientWidth / 2, surface.clientHeight / 2];
    const action = {
      "ArrowLeft": () => actions.pan(KEY_STEP, 0),
      "ArrowRight": () => actions.pan(-KEY_STEP, 0),
      "ArrowUp": () => actions.pan(0, KEY_STEP),
      "ArrowDown": () => actions.pan(0, -KEY_STEP),
      "+": () => actions.zoom(1.5, ...middle),
      "=": () => actions.zoom(1.5, ...middle),
      "-": () => actions.zoom(1 / 1.5, ...middle),
      "0": () => actions.fit(),
      "Enter": () => actions.tap(...middle),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

