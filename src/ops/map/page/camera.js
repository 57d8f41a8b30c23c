// Converts between the room's coordinates and the canvas's pixels, with x to the right and z up.

/** @import { Frame } from "./api.js" */

const MIN_SCALE = 1e-4;
const MAX_SCALE = 1e4;
const EASING_MS = 200;
/** A fit leaves this many pixels free above and below, for the buttons and the legend. */
const FIT_MARGIN = 44;

export class Camera {
  /** The position in the centre of the canvas. */
  x = 0;
  z = 0;
  /** Pixels per world unit. It is zero until the first fit. */
  scale = 0;
  width = 0;
  height = 0;
  /** @type {"fit" | "follow" | "free"} whether it tracks the room's contents, the selection or nothing */
  mode = "fit";

  /** @type {(x: number, z: number) => [number, number]} */
  toScreen(x, z) {
    return [this.width / 2 + (x - this.x) * this.scale, this.height / 2 - (z - this.z) * this.scale];
  }

  /** @type {(x: number, z: number) => boolean} */
  shows(x, z) {
    return Math.abs(x - this.x) * this.scale < this.width / 2 && Math.abs(z - this.z) * this.scale < this.height / 2;
  }

  /**
   * Moves the picture by a number of pixels.
   * @type {(right: number, down: number) => void}
   */
  pan(right, down) {
    if (this.scale === 0) return;
    this.x -= right / this.scale;
    this.z += down / this.scale;
    this.mode = "free";
  }

  /**
   * Zooms about a pixel, or about the selection while that is followed.
   * @type {(factor: number, x?: number, y?: number) => void}
   */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    if (this.scale === 0) return;
    const scale = Math.max(MIN_SCALE, Math.min(MAX_SCALE, this.scale * factor));
    const growth = scale / this.scale;
    this.scale = scale;
    if (this.mode !== "follow") this.pan((x - this.width / 2) * (1 - growth), (y - this.height / 2) * (1 - growth));
  }

  /** @type {(x: number, z: number, scale: number, elapsedMs: number) => void} */
  easeTo(x, z, scale, elapsedMs) {
    const share = this.scale > 0 ? 1 - Math.exp(-elapsedMs / EASING_MS) : 1;
    this.x += share * (x - this.x);
    this.z += share * (z - this.z);
    this.scale += share * (scale - this.scale);
  }

  /**
   * Eases towards the active sectors, or the whole floor if there are none.
   * @type {(frame: Frame, elapsedMs: number) => void}
   */
  easeToFit({ bounds, sectors, sector_size }, elapsedMs) {
    const active = sectors.filter(([, , isActive]) => isActive);
    let [left, near, right, far] = active.length ? [Infinity, Infinity, -Infinity, -Infinity] : bounds;
    const size = sector_size ?? 0;
    for (const [x, z] of active) {
      [left, right] = [Math.min(left, x * size), Math.max(right, (x + 1) * size)];
      [near, far] = [Math.min(near, z * size), Math.max(far, (z + 1) * size)];
    }
    const height = Math.max(this.height / 2, this.height - 2 * FIT_MARGIN);
    const scale = 0.95 * Math.min(this.width / (right - left || 1), height / (far - near || 1));
    this.easeTo((left + right) / 2, (near + far) / 2, scale, elapsedMs);
  }
}
