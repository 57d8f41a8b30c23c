// The canvas that shows the watched room, with its buttons, scale and legend.

import { Camera } from "./camera.js";
import { blank, byId, setText } from "./dom.js";
import { roundUp } from "./format.js";
import { listenForGestures, ZOOM_STEP } from "./gestures.js";
import { Painter } from "./painter.js";
import { isDrawn, legend, SECTOR } from "./palette.js";
import { openPanel } from "./panels.js";
import { Scene } from "./scene.js";
import { findPlayer, on, select, state } from "./state.js";

/** @import { Level } from "./api.js" */
/** @import { Dot } from "./scene.js" */
/** @import { PlayerRef, Selection } from "./state.js" */

/** Drawing stops this long after the last change, so that a picture that does not change uses no CPU time. */
const AWAKE_MS = 1500;
const MIN_SCALE_BAR_PIXELS = 40;
const OVERLAP_PIXELS = 2;
const DOUBLE_CLICK_MS = 400;

const canvas = byId("world", HTMLCanvasElement);
const camera = new Camera();
let scene = new Scene();
/** @type {Level | undefined} */
let level;
let drawnAt = 0;
let awakeUntil = 0;
let aimedAt = 0;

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

/** Lists all that is drawn. Where they overlap, a player wins over other entities, and those win over effects. */
function targets() {
  /** @type {{ dot: Dot, selection: Selection, handicap: number }[]} */
  const all = [];
  for (const player of state.frame?.players ?? []) {
    const dot = scene.players.get(player.id);
    if (dot && isDrawn(player)) all.push({ dot, selection: { player }, handicap: 0 });
  }
  const effect = (state.frame?.kinds.length ?? 0) - 1;
  for (const [entity, dot] of scene.entities)
    all.push({ dot, selection: { entity }, handicap: dot.kind === effect ? 5 : 1 });
  return all;
}

/** @type {Parameters<typeof listenForGestures>[2]} */
function aim(x, y, reach) {
  const now = performance.now();
  const isDoubleClick = now - aimedAt < DOUBLE_CLICK_MS;
  aimedAt = now;
  const near = targets()
    .map(({ dot, selection, handicap }) => {
      const [left, top] = camera.toScreen(...scene.position(dot, now));
      return { dot, selection, left, top, distance: Math.hypot(left - x, top - y) + handicap };
    })
    .filter(({ distance }) => distance < reach);
  const [nearest] = near.toSorted((a, b) => a.distance - b.distance);
  if (!nearest) return () => {};
  // Further clicks go through the entities that cover one another.
  const covered = near.filter(({ left, top }) => Math.hypot(left - nearest.left, top - nearest.top) < OVERLAP_PIXELS);
  const selected = selectedDot();
  const at = covered.findIndex(({ dot }) => dot === selected);
  const { selection } = at < 0 ? nearest : covered[(at + (isDoubleClick ? 0 : 1)) % covered.length];
  return () => {
    if (camera.mode === "follow") camera.mode = "free";
    select(selection);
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
  // The last picture is drawn after the deadline, so that a late animation frame cannot lose a change.
  if (drawnAt < awakeUntil) draw(performance.now());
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
