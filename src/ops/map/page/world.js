// The canvas that shows the watched room, with its buttons, scale and legend.

import { Camera } from "./camera.js";
import { blank, byId, setText } from "./dom.js";
import { roundUp } from "./format.js";
import { listenForGestures, ZOOM_STEP } from "./gestures.js";
import { Painter } from "./painter.js";
import { legend, SECTOR } from "./palette.js";
import { openPanel } from "./panels.js";
import { Scene } from "./scene.js";
import { findPlayer, on, select, state } from "./state.js";

/** @import { Level } from "./api.js" */
/** @import { Dot } from "./scene.js" */
/** @import { PlayerRef, Selection } from "./state.js" */

/** Drawing stops this long after the last change, so that a picture that does not change uses no CPU time. */
const AWAKE_MS = 1500;
const MIN_SCALE_BAR_PIXELS = 40;

const canvas = byId("world", HTMLCanvasElement);
const camera = new Camera();
let scene = new Scene();
/** @type {Level | undefined} */
let level;
let drawnAt = 0;
let awakeUntil = 0;

function wake() {
  awakeUntil = performance.now() + AWAKE_MS;
}

/** @param {Level | undefined} walls */
export function setLevel(walls) {
  level = walls;
  showLegend();
  wake();
}

/** Follows the selection, unless the camera shows the whole room and the selection is in it. */
export function revealSelection() {
  const dot = selectedDot();
  if (camera.mode !== "fit" || (dot && !camera.shows(dot.x, dot.z))) camera.mode = "follow";
}

/** @param {PlayerRef | undefined} player */
const playerDot = (player) => (player && findPlayer(player) ? scene.players.get(player.id) : undefined);

function selectedDot() {
  const { selection } = state;
  return selection?.entity === undefined ? playerDot(selection?.player) : scene.entities.get(selection.entity);
}

/** @type {Parameters<typeof listenForGestures>[2]} */
function aim(x, y, reach) {
  const now = performance.now();
  let nearest = reach;
  /** @type {Selection | undefined} */
  let found;
  /** @type {(dot: Dot | undefined, selection: Selection, handicap: number) => void} */
  const consider = (dot, selection, handicap) => {
    if (!dot) return;
    const [dotX, dotY] = camera.toScreen(...scene.position(dot, now));
    const distance = Math.hypot(dotX - x, dotY - y) + handicap;
    if (distance >= nearest) return;
    nearest = distance;
    found = selection;
  };
  // Where they overlap, a player wins over other entities, and those win over effects.
  for (const player of state.frame?.players ?? []) {
    if (player.seen !== false) consider(scene.players.get(player.id), { player }, 0);
  }
  const effect = (state.frame?.kinds.length ?? 0) - 1;
  for (const [entity, dot] of scene.entities) consider(dot, { entity }, dot.kind === effect ? 5 : 1);
  return () => {
    if (!found) return;
    if (camera.mode === "follow") camera.mode = "free";
    select(found);
    openPanel("inspector");
  };
}

/** @param {number} now */
function draw(now) {
  const { pen, width, height } = blank(canvas);
  Object.assign(camera, { width, height });
  const { frame } = state;
  if (frame) {
    const selected = selectedDot();
    if (camera.mode === "fit" || camera.scale === 0) camera.easeToFit(frame, now - drawnAt);
    if (camera.mode === "follow" && selected)
      camera.easeTo(...scene.position(selected, now), camera.scale, now - drawnAt);
    const painter = new Painter(pen, camera, scene, now);
    painter.floor(frame);
    if (level) painter.walls(level);
    painter.entities(frame);
    painter.players(frame);
    const viewer = playerDot(state.viewer);
    if (viewer) painter.ring(viewer, SECTOR, 10);
    if (selected) painter.ring(selected, "#fff", 6);
  }
  drawnAt = now;
  byId("follow").ariaPressed = String(camera.mode === "follow");
  showScale();
}

function showScale() {
  const metres = camera.scale > 0 ? Number(roundUp(MIN_SCALE_BAR_PIXELS / camera.scale).toPrecision(1)) : 0;
  setText(byId("scale"), metres ? `${metres} m` : "");
  byId("scale").style.width = `${Math.round(metres * camera.scale)}px`;
}

function showLegend() {
  byId("legend").replaceChildren(...(state.frame ? legend(state.frame, level) : []));
}

function animate() {
  const now = performance.now();
  if (now < awakeUntil) draw(now);
  requestAnimationFrame(animate);
}

listenForGestures(canvas, camera, aim);
byId("zoom-in").onclick = () => camera.zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => camera.zoom(1 / ZOOM_STEP);
byId("fit").onclick = () => {
  camera.mode = "fit";
};
byId("follow").onclick = () => {
  camera.mode = camera.mode === "follow" ? "free" : "follow";
};
canvas.addEventListener("keydown", ({ key }) => key === "Escape" && select(undefined));
for (const input of ["click", "keydown", "pointermove", "wheel"]) addEventListener(input, wake, { passive: true });
new ResizeObserver(wake).observe(canvas);
on(["room"], () => {
  scene = new Scene();
  Object.assign(camera, { scale: 0, mode: "fit" });
  setLevel(undefined);
});
on(["frame"], () => {
  if (state.frame) scene.update(state.frame, performance.now());
  showLegend();
});
on(["frame", "selection", "viewer"], wake);
animate();
