// Turns the mouse, touch and keyboard input of the canvas into camera movements and picks.

import { isBrowserShortcut } from "./dom.js";

/** @import { Camera } from "./camera.js" */
/** @typedef {{ x: number, y: number }} Point */

/** How far a pointer may move during a click, and how far from an entity it may be, in pixels. */
const MOUSE = { slack: 4, reach: 14 };
const FINGER = { slack: 10, reach: 24 };
const KEY_PAN_PIXELS = 40;
export const ZOOM_STEP = 1.5;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Camera} camera
 * @param {(x: number, y: number, reach: number) => () => void} aim finds what is near a pixel, and returns a function
 *   that selects it. A click aims when it begins, because its target may have moved by the time that it ends
 */
export function listenForGestures(canvas, camera, aim) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  /** @type {{ slack: number, finish: () => void } | undefined} */
  let click;

  canvas.onpointerdown = ({ pointerId, pointerType, button, offsetX: x, offsetY: y }) => {
    if (button !== 0) return;
    canvas.setPointerCapture(pointerId);
    pointers.set(pointerId, { x, y });
    const { slack, reach } = pointerType === "touch" ? FINGER : MOUSE;
    click = pointers.size === 1 ? { slack, finish: aim(x, y, reach) } : undefined;
  };
  canvas.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
    const last = pointers.get(pointerId);
    if (!last || (click && Math.hypot(x - last.x, y - last.y) <= click.slack)) return;
    click = undefined;
    const before = measure([...pointers.values()]);
    pointers.set(pointerId, { x, y });
    const after = measure([...pointers.values()]);
    if (pointers.size === 1 || camera.mode !== "follow") camera.pan(after.x - before.x, after.y - before.y);
    if (before.spread > 0 && after.spread > 0) camera.zoom(after.spread / before.spread, after.x, after.y);
  };
  canvas.onpointerup = canvas.onpointercancel = ({ pointerId, type }) => {
    if (pointers.delete(pointerId) && type === "pointerup") click?.finish();
    click = undefined;
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    // A pinch on a touchpad arrives as small wheel steps with the Ctrl key.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    camera.zoom(Math.exp(-Math.max(-100, Math.min(100, pixels)) / 400), event.offsetX, event.offsetY);
  };
  canvas.onkeydown = (event) => {
    const action = {
      ArrowLeft: () => camera.pan(KEY_PAN_PIXELS, 0),
      ArrowRight: () => camera.pan(-KEY_PAN_PIXELS, 0),
      ArrowUp: () => camera.pan(0, KEY_PAN_PIXELS),
      ArrowDown: () => camera.pan(0, -KEY_PAN_PIXELS),
      "+": () => camera.zoom(ZOOM_STEP),
      "=": () => camera.zoom(ZOOM_STEP),
      "-": () => camera.zoom(1 / ZOOM_STEP),
      0: () => Object.assign(camera, { mode: "fit" }),
      Enter: () => aim(camera.width / 2, camera.height / 2, Infinity)(),
    }[event.key];
    if (!action || isBrowserShortcut(event)) return;
    event.preventDefault();
    action();
  };
}

/**
 * Returns the centre of some pointers, and the distance from it to the first.
 * @param {Point[]} points
 */
function measure(points) {
  const x = points.reduce((sum, point) => sum + point.x, 0) / points.length;
  const y = points.reduce((sum, point) => sum + point.y, 0) / points.length;
  return { x, y, spread: Math.hypot(points[0].x - x, points[0].y - y) };
}
