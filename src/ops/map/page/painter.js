// Paints one picture of a room.

import { EFFECT, hasPoorLink, isDrawn, kindColour, POOR_LINK, SECTOR, TEAMS, WALL } from "./palette.js";

/** @import { Frame, Level } from "./api.js" */
/** @import { Camera } from "./camera.js" */
/** @import { Dot, Scene } from "./scene.js" */

const RIPPLE_MS = 700;

export class Painter {
  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Camera} camera
   * @param {Scene} scene
   * @param {number} now
   */
  constructor(pen, camera, scene, now) {
    this.pen = pen;
    this.camera = camera;
    this.scene = scene;
    this.now = now;
    this.radius = Math.max(2.8, Math.min(7, 1.3 * camera.scale));
  }

  /** @param {Frame} frame */
  floor({ bounds: [left, near, right, far], sectors, sector_size }) {
    const { pen, camera } = this;
    const [x0, y0] = camera.toScreen(left, far);
    const [x1, y1] = camera.toScreen(right, near);
    pen.fillStyle = "#0f1621";
    pen.fillRect(x0, y0, x1 - x0, y1 - y0);
    const step = sector_size ?? 10 ** Math.round(Math.log10((right - left || 1) / 10));
    const side = step * camera.scale;
    for (const [x, z, isActive] of sectors) {
      pen.fillStyle = `${SECTOR}${isActive ? "1a" : "0a"}`;
      pen.fillRect(...camera.toScreen(x * step, (z + 1) * step), side, side);
    }
    if (side < 6) return;
    pen.fillStyle = "#94b8ff14";
    for (let x = Math.ceil(left / step); x * step <= right; x++) {
      pen.fillRect(Math.round(camera.toScreen(x * step, 0)[0]), y0, 1, y1 - y0);
    }
    for (let z = Math.ceil(near / step); z * step <= far; z++) {
      pen.fillRect(x0, Math.round(camera.toScreen(0, z * step)[1]), x1 - x0, 1);
    }
  }

  /** @param {Level} level */
  walls({ walls }) {
    const { pen, camera } = this;
    pen.beginPath();
    for (const [x1, z1, x2, z2] of walls) {
      pen.moveTo(...camera.toScreen(x1, z1));
      pen.lineTo(...camera.toScreen(x2, z2));
    }
    Object.assign(pen, { strokeStyle: WALL, lineWidth: 2 });
    pen.stroke();
  }

  /** @param {Frame} frame */
  entities({ kinds }) {
    const { pen, radius } = this;
    Object.assign(pen, { strokeStyle: EFFECT, lineWidth: 1 });
    let inked = 0;
    for (const dot of this.scene.entities.values()) {
      const [x, y] = this.#place(dot);
      if (dot.kind === kinds.length - 1) {
        const age = Math.min(1, (this.now - dot.bornAt) / RIPPLE_MS);
        pen.globalAlpha = 0.7 - 0.52 * age;
        this.#circle(x, y, radius * (0.8 + 1.4 * age));
        pen.stroke();
        pen.globalAlpha = 1;
        continue;
      }
      if (inked !== dot.kind) pen.fillStyle = `${kindColour(dot.kind)}c0`;
      inked = dot.kind;
      pen.fillRect(x - radius / 2, y - radius / 2, radius, radius);
    }
  }

  /** @param {Frame} frame */
  players({ players }) {
    const playing = players.filter(({ spectator }) => !spectator);
    const teams = [...new Set(playing.map(({ team }) => team ?? -1))].sort((a, b) => a - b);
    for (const player of players) {
      const dot = this.scene.players.get(player.id);
      if (!dot || !isDrawn(player)) continue;
      this.pen.fillStyle = hasPoorLink(player) ? POOR_LINK : TEAMS[teams.indexOf(player.team ?? -1) % TEAMS.length];
      this.#circle(...this.#place(dot), this.radius);
      this.pen.fill();
    }
  }

  /**
   * Draws a ring around an entity.
   * @type {(dot: Dot, colour: string, gap: number) => void}
   */
  ring(dot, colour, gap) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: 2 });
    this.#circle(...this.#place(dot), this.radius + gap);
    this.pen.stroke();
  }

  /** @param {Dot} dot */
  #place(dot) {
    return this.camera.toScreen(...this.scene.position(dot, this.now));
  }

  /** @type {(x: number, y: number, radius: number) => void} */
  #circle(x, y, radius) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
  }
}
