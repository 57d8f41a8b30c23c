// The clock of a replay, with its controls and keys.

import { byId, isBrowserShortcut, setText } from "./dom.js";
import { count } from "./format.js";
import { on, state } from "./state.js";

/** The largest step of the clock, so that it waits for a hidden tab or a slow seek. */
const MAX_STEP_MS = 500;
/** A frame that takes longer than this gets the busy sign. */
const BUSY_MS = 250;

const slider = byId("seek", HTMLInputElement);
const speed = byId("speed", HTMLSelectElement);

let tick = 0;
let isPlaying = true;
let advancedAt = 0;
/** Whether the user has moved the clock since the last frame was requested. */
let hasMoved = false;

const length = () => state.server?.replay?.ticks ?? 0;
const tickRate = () => state.server?.replay?.ticks_per_second ?? 1;

/** @param {number} at */
function time(at) {
  const seconds = Math.floor(at / tickRate());
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

function show() {
  const whole = Math.floor(tick);
  slider.valueAsNumber = whole;
  slider.ariaValueText = time(whole);
  setText(byId("play"), isPlaying ? "Pause" : "Play");
  setText(byId("clock"), `${time(whole)} / ${time(length())} · tick\u00a0${count(whole)}`);
}

/** @param {boolean} isBusy */
function setBusy(isBusy) {
  setText(byId("busy"), isBusy ? "Seeking…" : "");
  document.body.classList.toggle("seeking", isBusy);
}

/** Advances the clock, and returns the tick that is due. */
export function dueTick() {
  const now = performance.now();
  const seconds = isPlaying && !hasMoved ? Math.min(now - advancedAt, MAX_STEP_MS) / 1000 : 0;
  tick = Math.min(length(), tick + seconds * tickRate() * Number(speed.value));
  advancedAt = now;
  hasMoved = false;
  isPlaying &&= tick < length();
  show();
  return Math.floor(tick);
}

/**
 * Runs a request for a frame. A slow one gets the busy sign, and is given up if the user moves the clock again. The
 * result is then undefined.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} request
 */
export async function whileSeeking(request) {
  const pending = new AbortController();
  const timer = setInterval(() => {
    setBusy(true);
    if (hasMoved) pending.abort();
  }, BUSY_MS);
  try {
    return await request(pending.signal);
  } catch (error) {
    if (!pending.signal.aborted) throw error;
  } finally {
    clearInterval(timer);
    // If the user has moved on, the picture is still the wrong one.
    if (!hasMoved) setBusy(false);
  }
}

/** Removes the busy sign, because the picture is already that of the due tick. */
export const settle = () => setBusy(false);

/** @param {number} target */
function seek(target) {
  tick = Math.max(0, Math.min(length(), target));
  hasMoved = true;
  show();
}

/** @param {number} ticks */
function step(ticks) {
  isPlaying = false;
  seek(Math.floor(tick) + ticks);
}

function playOrPause() {
  isPlaying = !isPlaying;
  if (isPlaying && tick >= length()) seek(0);
  show();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key, shiftKey } = event;
  const isTyping = target !== slider && (target instanceof HTMLInputElement || target instanceof HTMLSelectElement);
  if (!state.server?.replay || event.defaultPrevented || isTyping || isBrowserShortcut(event)) return;
  const jump = tickRate() * (shiftKey ? 10 : 1);
  if (key === "ArrowLeft" || (key === "ArrowDown" && target === slider)) seek(tick - jump);
  else if (key === "ArrowRight" || (key === "ArrowUp" && target === slider)) seek(tick + jump);
  else if (key === ",") step(-1);
  else if (key === ".") step(1);
  else if (key === " " && !(target instanceof HTMLButtonElement)) playOrPause();
  else return;
  event.preventDefault();
}

slider.oninput = () => seek(slider.valueAsNumber);
byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
byId("play").onclick = playOrPause;
addEventListener("keydown", onKey);
on(["instance"], () => {
  const recording = state.server?.replay;
  byId("playback").hidden = !recording;
  setText(byId("damage"), recording?.damage ?? "");
  slider.max = String(length());
  isPlaying = true;
  setBusy(false);
  seek(0);
});
